package io.epp.server.metrics;

import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.kvevents.Tier;
import io.epp.kvevents.precise.PreciseIndex.Skip;
import io.epp.kvevents.zmq.EventCounter;
import io.epp.kvevents.zmq.KvEventSubscriber;
import io.epp.kvevents.zmq.PublisherStatus;
import io.epp.scheduling.plugins.prefix.PrecisePrefixCacheProducer;
import io.epp.scheduling.plugins.prefix.PrecisePrefixCacheProducer.Basis;
import io.epp.server.tokens.Tokenizing;
import io.prometheus.metrics.core.metrics.CounterWithCallback;
import io.prometheus.metrics.core.metrics.GaugeWithCallback;
import java.util.function.Supplier;
import java.util.function.ToLongBiFunction;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The series about KV events, the precise index and tokens. All are read when scraped. */
public final class KvMetrics {
    private static final String PEER = Series.PEER + "kv_cache_events_";

    public record Watched(PrecisePrefixCacheProducer producer, KvEventSubscriber events, Tokenizing tokens) {}

    private final Metrics metrics;
    private final Datastore datastore;
    private final Supplier<@Nullable Watched> current;

    /** Everything reads 0 once a reload has removed the precise index. */
    public KvMetrics(Metrics metrics, Datastore datastore, Supplier<@Nullable Watched> current) {
        this.metrics = metrics;
        this.datastore = datastore;
        this.current = current;
    }

    public void register() {
        counter(
                "epp_kv_events_total",
                "What arrived from the engines, and what went wrong",
                "what",
                EventCounter.class,
                (now, what) -> now.events().count(what));
        counter(
                PEER + "stores_skipped_total",
                "Stored blocks that were not indexed, or were evicted from a full index",
                "reason",
                Skip.class,
                (now, reason) -> now.producer().index().skipped(reason));
        gauge(
                PEER + "active_subscribers",
                "Endpoints whose publisher is connected",
                now -> now.events().connectedPublishers());
        CounterWithCallback.builder()
                .name(PEER + "messages_received_total")
                .help("Messages from each endpoint's publisher")
                .labelNames("pod_identifier")
                .callback(counter -> datastore
                        .snapshot()
                        .endpoints()
                        .forEach(rank -> counter.call(
                                (double) read(now -> messagesOf(now, rank)),
                                rank.spec().id())))
                .register(metrics.registry);
        GaugeWithCallback.builder()
                .name("epp_kv_index_blocks")
                .help("Blocks in the precise index")
                .labelNames("tier")
                .callback(gauge -> Stream.of(Tier.values())
                        .forEach(tier ->
                                gauge.call((double) read(now -> blocksIn(now, tier)), PoolMetrics.lowerCase(tier))))
                .register(metrics.registry);
        gauge(
                "epp_kv_index_bytes",
                "Memory counted against the precise index's limit",
                now -> now.producer().index().bytes());
        counter(
                "epp_prefix_picks_total",
                "Picks by the precise index, or why it fell back to the approximate one",
                "basis",
                Basis.class,
                (now, basis) -> now.producer().picks().of(basis));
        counter(
                "epp_token_lookups_total",
                "Where a request's tokens came from, or why it had none",
                "outcome",
                Tokenizing.Outcome.class,
                (now, outcome) -> now.tokens().outcomes().of(outcome));
        counter(
                "epp_tokenizer_calls_total",
                "Calls to a tokenizer",
                "result",
                Tokenizing.Call.class,
                (now, result) -> now.tokens().calls().of(result));
        gauge(
                "epp_tokenizer_open_breakers",
                "Tokenizers that keep failing",
                now -> now.tokens().openBreakers());
        gauge(
                "epp_token_memory_bytes",
                "Memory taken by remembered tokens",
                now -> now.tokens().memoryBytes());
    }

    private static long messagesOf(Watched now, Endpoint rank) {
        PublisherStatus status = now.events().status(rank);
        return status == null ? 0 : status.messages();
    }

    private long blocksIn(Watched now, Tier tier) {
        return datastore.snapshot().endpoints().stream()
                .mapToLong(rank -> now.producer().index().blocks(rank, tier))
                .sum();
    }

    private <E extends Enum<E>> void counter(
            String name, String help, String label, Class<E> kind, ToLongBiFunction<Watched, E> count) {
        metrics.counter(name, help, label, kind, constant -> read(now -> count.applyAsLong(now, constant)));
    }

    private void gauge(String name, String help, ToLongFunction<Watched> value) {
        metrics.gauge(name, help, () -> (double) read(value));
    }

    private long read(ToLongFunction<Watched> value) {
        Watched now = current.get();
        return now == null ? 0 : value.applyAsLong(now);
    }
}
