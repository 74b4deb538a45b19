package io.epp.server.checks;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.server.models.EngineModels;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collectors;

/** Names an engine that is much slower than its siblings, which are those with its role and its model. For one thread. */
final class SpeedChecks {
    private static final double SLOWDOWN = 1.6;

    /** A fuller KV cache makes every step longer, so it excuses an engine. */
    private static final double MORE_KV_USAGE = 0.15;

    private static final Duration SLOW_FOR = Duration.ofSeconds(10);

    /** The seconds for a token of prefill and for one of an answer, and the KV usage. Each is NaN if it is not known. */
    private record Pace(double prefill, double gap, double kvUsage) {}

    private final PoolView view;
    private Map<Endpoint, Long> slowSince = Map.of();

    SpeedChecks(PoolView view) {
        this.view = view;
    }

    List<Finding> run() {
        long now = view.clock().nanos();
        Map<Endpoint, Pace> paces = new HashMap<>();
        view.speeds()
                .get()
                .forEach((endpoint, speed) -> paces.put(
                        endpoint,
                        new Pace(
                                1 / speed.prefillTokensPerSecond(),
                                speed.tokenGapSeconds(),
                                endpoint.peekMetrics(now).kvUsage())));
        Map<Endpoint, Long> stillSlow = new HashMap<>();
        List<Finding> findings = new ArrayList<>();
        for (List<Endpoint> siblings : view.endpoints().stream()
                .filter(paces::containsKey)
                .collect(Collectors.groupingBy(this::kindOf))
                .values()) {
            List<Pace> all = siblings.stream().map(paces::get).toList();
            var usual = new Pace(median(all, Pace::prefill), median(all, Pace::gap), median(all, Pace::kvUsage));
            for (Endpoint endpoint : siblings) {
                String detail = slownessOf(Objects.requireNonNull(paces.get(endpoint)), usual);
                if (!detail.isEmpty()
                        && now - stillSlow.computeIfAbsent(endpoint, slow -> slowSince.getOrDefault(slow, now))
                                >= SLOW_FOR.toNanos()) {
                    findings.add(
                            Finding.of(
                                    Check.SLOW_ENGINE,
                                    Finding.Status.WARN,
                                    endpoint,
                                    detail,
                                    "check its GPU for throttling, and compare its flags and hardware with the others'; --slo-tpot gives slower engines less"));
                }
            }
        }
        slowSince = stillSlow;
        return findings;
    }

    /** Empty unless it is slow. */
    private static String slownessOf(Pace own, Pace usual) {
        if (own.kvUsage() > usual.kvUsage() + MORE_KV_USAGE
                && !(own.prefill() >= SLOWDOWN * usual.prefill() && own.kvUsage() < 1 - MORE_KV_USAGE)) {
            return "";
        }
        List<String> signs = new ArrayList<>();
        if (own.prefill() >= SLOWDOWN * usual.prefill()) {
            signs.add(String.format(
                    Locale.ROOT,
                    "it prefills %,.0f tokens a second, and its siblings %,.0f",
                    1 / own.prefill(),
                    1 / usual.prefill()));
        }
        if (own.gap() >= SLOWDOWN * usual.gap()) {
            signs.add(String.format(
                    Locale.ROOT,
                    "it takes %.1f ms for a token, and its siblings %.1f",
                    1000 * own.gap(),
                    1000 * usual.gap()));
        }
        return String.join("; ", signs);
    }

    /** Of two middle values it takes the lower, so that half of a pool can be named. */
    private static double median(List<Pace> paces, ToDoubleFunction<Pace> part) {
        double[] known = paces.stream()
                .mapToDouble(part)
                .filter(Double::isFinite)
                .sorted()
                .toArray();
        return known.length == 0 ? Double.NaN : known[(known.length - 1) / 2];
    }

    private List<String> kindOf(Endpoint endpoint) {
        EngineModels listed = view.models().catalog().listOf(endpoint.address());
        return List.of(
                endpoint.spec().labels().getOrDefault(EndpointSpec.ROLE_LABEL, ""),
                listed == null
                        ? ""
                        : listed.models().stream()
                                .filter(model -> !model.isAdapter())
                                .map(EngineModels.Model::name)
                                .findFirst()
                                .orElse(""));
    }
}
