package io.epp.server.metrics;

import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.kvevents.PreciseIndex;
import io.epp.kvevents.PreciseIndex.Skip;
import io.epp.kvevents.Tier;
import io.epp.kvevents.zmq.EventCounter;
import io.epp.kvevents.zmq.KvEventSubscriber;
import io.epp.kvevents.zmq.PublisherStatus;
import io.epp.scheduling.plugins.PrecisePrefixCacheProducer;
import io.epp.scheduling.plugins.PrecisePrefixCacheProducer.Basis;
import io.epp.server.tokens.Tokenizing;
import io.prometheus.metrics.core.metrics.CounterWithCallback;
import io.prometheus.metrics.core.metrics.GaugeWithCallback;
import java.util.List;

/** The series about KV events, the precise index and tokens. All are read when scraped. */
public final class KvMetrics {
    private static final String PEER = Series.PEER + "kv_cache_events_";

    private final Metrics metrics;
    private final Datastore datastore;

    public KvMetrics(Metrics metrics, Datastore datastore) {
        this.metrics = metrics;
        this.datastore = datastore;
    }

    public void watch(PrecisePrefixCacheProducer producer, KvEventSubscriber events, Tokenizing tokens) {
        PreciseIndex index = producer.index();
        metrics.counter(
                "epp_kv_events_total",
                "What arrived from the engines, and what went wrong",
                "what",
                EventCounter.class,
                events::count);
        metrics.counter(
                PEER + "stores_skipped_total",
                "Stored blocks that were not indexed",
                "reason",
                Skip.class,
                index::skipped);
        metrics.gauge(
                PEER + "active_subscribers", "Endpoints whose publisher is connected", events::connectedPublishers);
        CounterWithCallback.builder()
                .name(PEER + "messages_received_total")
                .help("Messages from each endpoint's publisher")
                .labelNames("pod_identifier")
                .callback(counter -> datastore.snapshot().endpoints().forEach(endpoint -> {
                    PublisherStatus status = events.status(endpoint);
                    counter.call(
                            status == null ? 0 : (double) status.messages(),
                            endpoint.spec().id());
                }))
                .register(metrics.registry);
        GaugeWithCallback.builder()
                .name("epp_kv_index_blocks")
                .help("Blocks in the precise index")
                .labelNames("tier")
                .callback(gauge -> {
                    List<Endpoint> pool = datastore.snapshot().endpoints();
                    for (Tier tier : Tier.values()) {
                        gauge.call(
                                pool.stream()
                                        .mapToDouble(rank -> (double) index.blocks(rank, tier))
                                        .sum(),
                                PoolMetrics.lowerCase(tier));
                    }
                })
                .register(metrics.registry);
        metrics.gauge(
                "epp_kv_index_bytes", "Memory counted against the precise index's limit", () -> (double) index.bytes());
        metrics.counter(
                "epp_prefix_picks_total",
                "Picks by the precise index, or why it fell back to the approximate one",
                "basis",
                Basis.class,
                producer.picks()::of);
        metrics.counter(
                "epp_token_lookups_total",
                "Where a request's tokens came from, or why it had none",
                "outcome",
                Tokenizing.Outcome.class,
                tokens.outcomes()::of);
        metrics.counter(
                "epp_tokenizer_calls_total",
                "Calls to a tokenizer",
                "result",
                Tokenizing.Call.class,
                tokens.calls()::of);
        metrics.gauge(
                "epp_tokenizer_open_breakers", "Tokenizers that keep failing", () -> (double) tokens.openBreakers());
        metrics.gauge(
                "epp_token_memory_bytes", "Memory taken by remembered tokens", () -> (double) tokens.memoryBytes());
    }
}
