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
    private static final String EVENTS_PREFIX = Series.GO_PREFIX + "kv_cache_events_";

    public record Watched(PrecisePrefixCacheProducer producer, KvEventSubscriber events, Tokenizing tokens) {}

    private final Metrics metrics;
    private final Datastore datastore;
    private final Supplier<@Nullable Watched> current;

    /** Everything reads 0 once a reload has removed the precise index and its subscription has ended. */
    public KvMetrics(Metrics metrics, Datastore datastore, Supplier<@Nullable Watched> current) {
        this.metrics = metrics;
        this.datastore = datastore;
        this.current = current;
    }

    public void register() {
        registerGoNames();
        registerOwnNames();
    }

    private void registerGoNames() {
        CounterWithCallback.builder()
                .name(EVENTS_PREFIX + "stores_skipped_total")
                .help("Stored blocks that were not indexed, or were evicted from a full index")
                .labelNames("reason")
                .callback(counter -> Stream.of(Skip.values())
                        .forEach(reason -> counter.call(
                                (double) read(now -> now.producer().index().skipped(reason)),
                                Series.lowerCase(reason))))
                .register(metrics.registry);
        GaugeWithCallback.builder()
                .name(EVENTS_PREFIX + "active_subscribers")
                .help("Endpoints whose publisher is connected")
                .callback(gauge -> gauge.call((double) read(now -> now.events().connectedPublishers())))
                .register(metrics.registry);
        CounterWithCallback.builder()
                .name(EVENTS_PREFIX + "messages_received_total")
                .help("Messages from each endpoint's publisher")
                .labelNames("pod_identifier")
                .callback(counter -> datastore
                        .snapshot()
                        .endpoints()
                        .forEach(rank -> counter.call(
                                (double) read(now -> messagesOf(now, rank)),
                                rank.spec().id())))
                .register(metrics.registry);
    }

    private void registerOwnNames() {
        counter(
                "epp_kv_events_total",
                "What arrived from the engines, and what went wrong",
                "what",
                EventCounter.class,
                (now, what) -> now.events().count(what));
        metrics.gauge(
                "epp_kv_index_blocks",
                "Blocks in the precise index",
                "tier",
                Tier.class,
                tier -> read(now -> blocksIn(now, tier)));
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
