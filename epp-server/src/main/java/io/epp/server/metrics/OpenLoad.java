package io.epp.server.metrics;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.Named;
import io.epp.scheduling.Policy;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.plugins.load.InFlightLoadProducer;
import io.prometheus.metrics.model.registry.MultiCollector;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The requests and tokens in flight on each endpoint. They stay in the series after the endpoint has left the pool, until they end. */
final class OpenLoad implements LeaseObserver, MultiCollector {
    private record Key(Endpoint endpoint, String tenant, int priority) {}

    private static final class Count {
        long requests;
        long tokens;
    }

    /** What one request counts for on one endpoint. */
    private record Charge(Key key, long tokens) {}

    private final Scheduler scheduler;
    private final ClientLabels labels;
    private final Map<Key, Count> open = new HashMap<>();
    private final Cycle.Key<List<Charge>> charges = new Cycle.Key<>(cycle -> new ArrayList<>(2));
    private @Nullable Policy followed;
    private @Nullable Named<InFlightLoadProducer> producer;
    private @Nullable PrefixProducer prefixes;

    OpenLoad(Scheduler scheduler, ClientLabels labels) {
        this.scheduler = scheduler;
        this.labels = labels;
    }

    @SuppressWarnings("ReferenceEquality") // A policy's own equality would compare all its plugins.
    private void followPolicy() {
        Policy policy = scheduler.policy();
        if (policy != followed) {
            followed = policy;
            producer = policy.ofKind(InFlightLoadProducer.class).stream()
                    .findFirst()
                    .orElse(null);
            prefixes = policy.ofKind(PrefixProducer.class).stream()
                    .findFirst()
                    .map(Named::plugin)
                    .orElse(null);
        }
    }

    /** A config without an {@code inflight-load-producer} gets the count of one with the defaults, so that an autoscaler does not read 0. */
    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        followPolicy();
        long tokens = producer != null
                ? producer.plugin().chargeOf(cycle, endpoint)
                : cycle.request().prompt().tokens()
                        - (prefixes == null ? 0L : prefixes.match(cycle).matchedTokens(endpoint));
        add(cycle, new Charge(new Key(endpoint, cycle.tenant(), cycle.request().priority()), tokens));
    }

    @Override
    public void onFirstChunk(Cycle cycle, Endpoint endpoint) {
        Key key = remove(cycle, endpoint);
        if (key != null) {
            add(cycle, new Charge(key, producer == null ? 0 : producer.plugin().chargeOf(cycle, endpoint)));
        }
    }

    @Override
    public void onEnd(Cycle cycle, Endpoint endpoint) {
        remove(cycle, endpoint);
    }

    private void add(Cycle cycle, Charge charge) {
        cycle.get(charges).add(charge);
        Count count = open.computeIfAbsent(charge.key(), first -> new Count());
        count.requests++;
        count.tokens += charge.tokens();
    }

    private @Nullable Key remove(Cycle cycle, Endpoint endpoint) {
        for (Charge charge : cycle.get(charges)) {
            if (charge.key().endpoint().equals(endpoint)) {
                cycle.get(charges).remove(charge);
                Count count = Objects.requireNonNull(open.get(charge.key()));
                count.tokens -= charge.tokens();
                if (--count.requests == 0) {
                    open.remove(charge.key());
                }
                return charge.key();
            }
        }
        return null;
    }

    @Override
    public MetricSnapshots collect() {
        Map<Key, Count> counts = new HashMap<>();
        String producerName;
        synchronized (scheduler.lock()) {
            followPolicy();
            producerName = producer == null ? InFlightLoadProducer.NAME : producer.name();
            open.forEach((key, count) -> sum(
                    counts.computeIfAbsent(
                            new Key(key.endpoint(), labels.ofTenant(key.tenant()), key.priority()),
                            first -> new Count()),
                    count));
        }
        scheduler
                .pool()
                .endpoints()
                .forEach(endpoint -> counts.putIfAbsent(new Key(endpoint, Admission.DEFAULT_TENANT, 0), new Count()));
        // An endpoint that has left and its successor have the same labels.
        Map<Labels, Count> rows = new HashMap<>();
        counts.forEach((key, count) -> sum(
                rows.computeIfAbsent(
                        Labels.of(
                                "endpoint_name",
                                key.endpoint().spec().name(),
                                "namespace",
                                key.endpoint().spec().namespace(),
                                "producer_name",
                                producerName,
                                "fairness_id",
                                key.tenant(),
                                "priority",
                                Integer.toString(key.priority())),
                        first -> new Count()),
                count));
        var requests = GaugeSnapshot.builder()
                .name(Series.GO_PREFIX + "inflight_requests")
                .help("Requests sent by this picker that have not ended");
        var tokens = GaugeSnapshot.builder()
                .name(Series.GO_PREFIX + "inflight_tokens")
                .help("Their tokens that are still to be computed");
        rows.forEach((row, count) -> {
            requests.dataPoint(new GaugeDataPointSnapshot((double) count.requests, row, null));
            tokens.dataPoint(new GaugeDataPointSnapshot((double) count.tokens, row, null));
        });
        return MetricSnapshots.of(requests.build(), tokens.build());
    }

    private static void sum(Count total, Count more) {
        total.requests += more.requests;
        total.tokens += more.tokens;
    }
}
