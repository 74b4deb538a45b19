package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.support.Throttle;
import io.prometheus.metrics.model.registry.Collector;
import io.prometheus.metrics.model.snapshots.CounterSnapshot;
import io.prometheus.metrics.model.snapshots.CounterSnapshot.CounterDataPointSnapshot;
import io.prometheus.metrics.model.snapshots.Labels;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Counts picks by endpoint and model. An endpoint's series leave with it. */
final class Attempts implements Collector, Datastore.Listener {
    /** Endpoints times models can run to millions. Past this many pairs, an endpoint's further models are "other". */
    static final int MAX_PAIRS = 20_000;

    private static final Logger LOG = LoggerFactory.getLogger(Attempts.class);
    private static final String[] LABELS = {"status", "target_model_name", "endpoint_name", "namespace", "port"};

    private final Map<Endpoint, Map<String, LongAdder>> successes = new ConcurrentHashMap<>();
    private final Map<String, LongAdder> failures = new ConcurrentHashMap<>();

    private final Throttle warnings;
    private int pairs;

    Attempts(Clock clock) {
        warnings = new Throttle(clock, ClientLabels.WARNING_PERIOD);
    }

    void succeeded(String model, Endpoint endpoint) {
        Map<String, LongAdder> byModel = successes.get(endpoint);
        LongAdder count = byModel == null ? null : byModel.get(model);
        if (count != null) {
            count.increment();
        } else {
            addPair(model, endpoint);
        }
    }

    private synchronized void addPair(String model, Endpoint endpoint) {
        Map<String, LongAdder> byModel = successes.get(endpoint);
        if (byModel == null) {
            return;
        }
        boolean isFull = pairs >= MAX_PAIRS;
        if (isFull && warnings.allows("pairs")) {
            LOG.warn(
                    "scheduler_attempts_total has {} pairs of endpoint and model; further models are labelled \"other\" there",
                    MAX_PAIRS);
        }
        pairs -= byModel.size();
        increment(byModel, isFull ? ClientLabels.OTHER : model);
        pairs += byModel.size();
    }

    void failed(String model) {
        increment(failures, model);
    }

    @Override
    public void onAdded(Endpoint endpoint) {
        successes.put(endpoint, new ConcurrentHashMap<>());
    }

    @Override
    public synchronized void onRemoved(Endpoint endpoint) {
        Map<String, LongAdder> byModel = successes.remove(endpoint);
        pairs -= byModel == null ? 0 : byModel.size();
    }

    @Override
    public CounterSnapshot collect() {
        var snapshot = CounterSnapshot.builder()
                .name(Series.GO_PREFIX + "scheduler_attempts")
                .help("Picks, by outcome and endpoint");
        successes.forEach((endpoint, byModel) -> {
            EndpointSpec spec = endpoint.spec();
            String port = Integer.toString(spec.address().port());
            byModel.forEach((model, count) ->
                    snapshot.dataPoint(point(count, "success", model, spec.name(), spec.namespace(), port)));
        });
        failures.forEach((model, count) -> snapshot.dataPoint(point(count, "failure", model, "", "", "")));
        return snapshot.build();
    }

    private static CounterDataPointSnapshot point(LongAdder count, String... values) {
        return new CounterDataPointSnapshot(count.doubleValue(), Labels.of(LABELS, values), null, 0);
    }

    private static void increment(Map<String, LongAdder> byModel, String model) {
        byModel.computeIfAbsent(model, first -> new LongAdder()).increment();
    }
}
