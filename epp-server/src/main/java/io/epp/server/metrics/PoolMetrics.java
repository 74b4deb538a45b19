package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Signal;
import io.prometheus.metrics.model.registry.MultiCollector;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot;
import io.prometheus.metrics.model.snapshots.GaugeSnapshot.GaugeDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import io.prometheus.metrics.model.snapshots.MetricSnapshot;
import io.prometheus.metrics.model.snapshots.MetricSnapshots;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.DoubleStream;

/** The pool's gauges under the Go pickers' names, read at each scrape. A value that is not fresh has no series, rather than 0. */
final class PoolMetrics implements MultiCollector {
    private final Datastore datastore;
    private final Clock clock;
    private final Labels pool;

    PoolMetrics(Datastore datastore, Clock clock, String poolName) {
        this.datastore = datastore;
        this.clock = clock;
        pool = Labels.of("name", poolName);
    }

    @Override
    public MetricSnapshots collect() {
        List<Endpoint> endpoints = datastore.snapshot().endpoints();
        long now = clock.nanos();
        List<MetricSnapshot> all = new ArrayList<>();
        all.add(single("ready_endpoints", "Endpoints in the pool", endpoints.size()));
        addSpread(all, "queue_size", Signal.WAITING, endpoints, now);
        addSpread(all, "running_requests", Signal.RUNNING, endpoints, now);
        addSpread(all, "kv_cache_utilization", Signal.KV_USAGE, endpoints, now);
        addPerEndpoint(all, endpoints, now);
        return new MetricSnapshots(all);
    }

    private void addSpread(List<MetricSnapshot> all, String name, Signal signal, List<Endpoint> endpoints, long now) {
        double[] known = endpoints.stream()
                .mapToDouble(endpoint -> endpoint.peekMetrics(now).value(signal))
                .filter(value -> !Double.isNaN(value))
                .toArray();
        double mean = DoubleStream.of(known).average().orElse(Double.NaN);
        double variance = DoubleStream.of(known)
                .map(value -> (value - mean) * (value - mean))
                .average()
                .orElse(Double.NaN);
        all.add(single("average_" + name, "Mean over the endpoints with a fresh value", mean));
        all.add(single("std_dev_" + name, "Deviation over the endpoints with a fresh value", Math.sqrt(variance)));
    }

    private void addPerEndpoint(List<MetricSnapshot> all, List<Endpoint> endpoints, long now) {
        var queue = gauge(Series.GO_PREFIX + "per_endpoint_queue_size", "Requests waiting in the engine");
        for (Endpoint endpoint : endpoints) {
            // This series has no namespace label, so a name is qualified where it alone might clash.
            boolean usualNamespace =
                    endpoint.spec().namespace().equals(endpoints.get(0).spec().namespace());
            String name =
                    usualNamespace ? endpoint.spec().name() : endpoint.spec().id();
            add(
                    queue,
                    pool.add("model_server_endpoint", name),
                    endpoint.peekMetrics(now).waiting());
        }
        all.add(queue.build());
    }

    private MetricSnapshot single(String name, String help, double value) {
        var gauge = gauge(Series.GO_PREFIX + name, help);
        add(gauge, pool, value);
        return gauge.build();
    }

    private static GaugeSnapshot.Builder gauge(String name, String help) {
        return GaugeSnapshot.builder().name(name).help(help);
    }

    private static void add(GaugeSnapshot.Builder gauge, Labels labels, double value) {
        if (!Double.isNaN(value)) {
            gauge.dataPoint(new GaugeDataPointSnapshot(value, labels, null));
        }
    }
}
