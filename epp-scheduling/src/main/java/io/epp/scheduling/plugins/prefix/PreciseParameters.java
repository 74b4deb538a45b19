package io.epp.scheduling.plugins.prefix;

import io.epp.kvevents.Subscription;
import io.epp.kvevents.Tier;
import io.epp.kvevents.TierWeights;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.plugins.support.Require;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The parameters of {@code precise-prefix-cache-producer}, laid out as llm-d's are. */
record PreciseParameters(
        @Nullable Object tokenProcessorConfig,
        Indexer indexerConfig,
        Events kvEventsConfig,
        @Default("false") boolean speculativeIndexing,
        @Default("2s") Duration speculativeTTL) {
    private static final Pattern TCP_ADDRESS = Pattern.compile("tcp://.+:\\d{1,5}");
    private static final Pattern NUMBER = Pattern.compile("\\d{1,9}");

    record Indexer(
            List<Backend> kvCacheBackendConfigs,
            @Nullable Object tokenProcessorConfig,
            @Nullable Object kvBlockIndexConfig,
            @Nullable Object tokenizersPoolConfig,
            @Nullable Object prefixStoreConfig) {}

    record Backend(String name, double weight) {
        Backend {
            Require.between("weight", weight, 0, 1);
        }
    }

    record Events(
            @Default("") String zmqEndpoint,
            @Default("kv@") String topicFilter,
            @Default("true") boolean discoverPods,
            Pods podDiscoveryConfig,
            @Nullable Integer concurrency,
            @Nullable String engineType) {
        Events {
            if (!zmqEndpoint.isEmpty() && !TCP_ADDRESS.matcher(zmqEndpoint).matches()) {
                throw new IllegalArgumentException("zmqEndpoint must be such as tcp://*:5557, got " + zmqEndpoint);
            }
            if (zmqEndpoint.isEmpty() && !discoverPods) {
                throw new IllegalArgumentException(
                        "discoverPods is false and there is no zmqEndpoint, so no event could arrive; set one of them");
            }
        }
    }

    record Pods(
            @Nullable Integer socketPort,
            @Default("0") int replaySocketPort,
            @Nullable String podLabelSelector,
            @Nullable String podNamespace) {
        private static final int USUAL_PORT = 5557;

        Pods {
            Require.between("socketPort", Objects.requireNonNullElse(socketPort, USUAL_PORT), 1, 65_535);
            Require.between("replaySocketPort", replaySocketPort, -1, 65_535);
        }
    }

    Subscription subscription() {
        Pods pods = kvEventsConfig.podDiscoveryConfig();
        return new Subscription(
                kvEventsConfig.discoverPods() ? Objects.requireNonNullElse(pods.socketPort(), Pods.USUAL_PORT) : 0,
                Math.max(0, pods.replaySocketPort()),
                kvEventsConfig.zmqEndpoint().isEmpty() ? null : kvEventsConfig.zmqEndpoint(),
                kvEventsConfig.topicFilter(),
                pods.socketPort() == null,
                pods.replaySocketPort() == 0);
    }

    /** 0 if none is given. */
    int blockSize() {
        Object processor = tokenProcessorConfig != null ? tokenProcessorConfig : indexerConfig.tokenProcessorConfig();
        Object size = processor instanceof Map<?, ?> fields
                ? fields.get(fields.containsKey("blockSizeTokens") ? "blockSizeTokens" : "blockSize")
                : null;
        return size instanceof String text && NUMBER.matcher(text).matches() ? Integer.parseInt(text) : 0;
    }

    TierWeights weights() {
        return new TierWeights(weightOf(Tier.GPU), weightOf(Tier.CPU), weightOf(Tier.STORAGE));
    }

    private double weightOf(Tier tier) {
        return indexerConfig.kvCacheBackendConfigs().stream()
                .filter(backend -> Tier.of(backend.name()) == tier)
                .mapToDouble(Backend::weight)
                .max()
                .orElse(TierWeights.DEFAULT.of(tier));
    }

    void reportInert(Consumer<String> warn) {
        if (tokenProcessorConfig != null || indexerConfig.tokenProcessorConfig() != null) {
            warn.accept("tokenProcessorConfig has no effect: the index works with any block size, hash and seed");
        }
        if (indexerConfig.kvBlockIndexConfig() != null || indexerConfig.prefixStoreConfig() != null) {
            warn.accept("kvBlockIndexConfig and prefixStoreConfig have no effect: the index is in memory, bounded by "
                    + "--max-index-size, and always has metrics");
        }
        if (indexerConfig.tokenizersPoolConfig() != null) {
            warn.accept("tokenizersPoolConfig has no effect: text goes to token-producer's render service, or else to "
                    + "the engines' own /tokenize");
        }
        if (kvEventsConfig.concurrency() != null || kvEventsConfig.engineType() != null) {
            warn.accept("concurrency and engineType have no effect: one thread reads every engine's events");
        }
        Pods pods = kvEventsConfig.podDiscoveryConfig();
        if (pods.podLabelSelector() != null || pods.podNamespace() != null) {
            warn.accept("podLabelSelector and podNamespace have no effect: the pool's own endpoints are dialled");
        }
    }
}
