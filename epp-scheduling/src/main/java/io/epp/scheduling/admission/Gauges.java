package io.epp.scheduling.admission;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.AdmissionPolicy;
import io.epp.scheduling.Named;
import io.epp.scheduling.PluginInvoker;
import io.epp.scheduling.api.SaturationDetector;
import io.epp.scheduling.plugins.flow.MaxSaturation;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/**
 * How full the pool and its queue are at one moment, for the series.
 *
 * @param stages {@code effective} for the whole pool, and in a pool with roles also {@code prefill} and {@code decode}
 * @param all null without flow control
 */
public record Gauges(List<OfStage> stages, @Nullable Use all, Map<Integer, Use> byPriority) {
    public static final String WHOLE_POOL = "effective";

    /** The saturation of some endpoints, by the detector in use and by each of its parts, and how many have no fresh page. */
    public record OfStage(
            String name, String detector, double saturation, Map<String, Double> byDetector, long stale) {}

    /** The shares of its limits that a queue has used. One without a limit is NaN. */
    public record Use(double requests, double bytes) {
        static Use of(long requests, long bytes, AdmissionPolicy.Limits limits, long memoryBytes) {
            return new Use(
                    limits.requests() == Long.MAX_VALUE ? Double.NaN : (double) requests / (double) limits.requests(),
                    (double) bytes / (double) Math.max(1, Math.min(limits.bytes(), memoryBytes)));
        }
    }

    static OfStage ofStage(
            String name,
            List<Endpoint> endpoints,
            Named<SaturationDetector> detector,
            PluginInvoker invoker,
            long now,
            boolean reserving) {
        ToDoubleFunction<Supplier<Double>> asked = question -> invoker.ask(detector, question, () -> 0.0);
        double saturation = asked.applyAsDouble(() -> detector.plugin().saturation(endpoints, now, reserving));
        Map<String, Double> byDetector =
                new LinkedHashMap<>(Map.of(detector.name(), Double.isNaN(saturation) ? 0 : saturation));
        if (detector.plugin() instanceof MaxSaturation max) {
            max.parts()
                    .keySet()
                    .forEach(part -> byDetector.put(
                            part, asked.applyAsDouble(() -> max.saturationBy(part, endpoints, now, reserving))));
        }
        return new OfStage(
                name,
                detector.name(),
                Double.isNaN(saturation) ? 0 : saturation,
                byDetector,
                endpoints.stream()
                        .filter(endpoint -> !endpoint.hasFreshPage(now))
                        .count());
    }
}
