package io.epp.server.metrics;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Health;
import io.epp.datastore.Signal;
import io.epp.datastore.SignalState;
import io.epp.scheduling.plugins.latency.Speed;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.MultiGauge;
import io.micrometer.core.instrument.MultiGauge.Row;
import io.micrometer.core.instrument.Tags;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;

/** epp's own gauges about each endpoint. Their rows come and go with the endpoints. */
final class SignalMetrics {
    private final Datastore datastore;
    private final Clock clock;
    private final MultiGauge kvUsage;
    private final MultiGauge states;
    private final MultiGauge counts;
    private final MultiGauge health;
    private final MultiGauge prefillSpeeds;
    private final MultiGauge tokenGaps;
    volatile Supplier<Map<Endpoint, Speed>> speeds = Map::of;

    SignalMetrics(MeterRegistry meters, Datastore datastore, Clock clock) {
        this.datastore = datastore;
        this.clock = clock;
        kvUsage = gauge(meters, "epp_endpoint_kv_cache_utilization", "Share of the engine's KV cache in use");
        prefillSpeeds = gauge(meters, "epp_endpoint_prefill_tokens_per_second", "The learnt speed of its prefills");
        tokenGaps = gauge(
                meters,
                "epp_endpoint_token_gap_seconds",
                "The learnt time between its tokens, while nothing is prefilled");
        states = gauge(meters, "epp_endpoint_signal", "1 for the state of each scraped signal: fresh, stale or absent");
        counts = gauge(meters, "epp_signal_endpoints", "Endpoints whose signal is in that state");
        health = gauge(
                meters,
                "epp_endpoint_unhealthy",
                "1 for each endpoint that is kept from its share, with its state and the cause");
    }

    /** Replaces the rows with the pool's present values. Calls must not overlap. */
    void refresh() {
        List<Endpoint> endpoints = datastore.snapshot().endpoints();
        long now = clock.nanos();
        refreshKnown(kvUsage, endpoints, endpoint -> endpoint.peekMetrics(now).kvUsage());
        Map<Endpoint, Speed> learnt = speeds.get();
        refreshKnown(
                prefillSpeeds,
                endpoints,
                endpoint -> learnt.getOrDefault(endpoint, Speed.UNKNOWN).prefillTokensPerSecond());
        refreshKnown(
                tokenGaps,
                endpoints,
                endpoint -> learnt.getOrDefault(endpoint, Speed.UNKNOWN).tokenGapSeconds());
        refreshStates(endpoints, now);
        refreshHealth(endpoints, now);
    }

    private void refreshHealth(List<Endpoint> endpoints, long now) {
        List<Row<?>> rows = new ArrayList<>();
        for (Endpoint endpoint : endpoints) {
            Health.State state = endpoint.health().state(now);
            Health.Cause cause = endpoint.health().cause(now);
            if (state != Health.State.OK && cause != null) {
                rows.add(Row.of(
                        labelsOf(endpoint).and("state", Series.lowerCase(state), "cause", Series.lowerCase(cause)), 1));
            }
        }
        health.register(rows, false);
    }

    private static void refreshKnown(MultiGauge gauge, List<Endpoint> endpoints, ToDoubleFunction<Endpoint> valueOf) {
        List<Row<?>> rows = new ArrayList<>();
        for (Endpoint endpoint : endpoints) {
            double value = valueOf.applyAsDouble(endpoint);
            if (!Double.isNaN(value)) {
                rows.add(Row.of(labelsOf(endpoint), value));
            }
        }
        gauge.register(rows, true);
    }

    private void refreshStates(List<Endpoint> endpoints, long now) {
        List<Row<?>> stateRows = new ArrayList<>();
        List<Row<?>> countRows = new ArrayList<>();
        for (Signal signal : Signal.values()) {
            for (SignalState state : SignalState.values()) {
                Tags labels = Tags.of("signal", Series.lowerCase(signal), "state", Series.lowerCase(state));
                List<Endpoint> matching = endpoints.stream()
                        .filter(endpoint -> endpoint.state(signal, now) == state)
                        .toList();
                matching.forEach(
                        endpoint -> stateRows.add(Row.of(labelsOf(endpoint).and(labels), 1)));
                countRows.add(Row.of(labels, matching.size()));
            }
        }
        // A state's row is always 1, so one that exists need not be overwritten.
        states.register(stateRows, false);
        counts.register(countRows, true);
    }

    private static MultiGauge gauge(MeterRegistry meters, String name, String help) {
        return MultiGauge.builder(name).description(help).register(meters);
    }

    private static Tags labelsOf(Endpoint endpoint) {
        return Tags.of(
                "endpoint_name",
                endpoint.spec().name(),
                "namespace",
                endpoint.spec().namespace());
    }
}
