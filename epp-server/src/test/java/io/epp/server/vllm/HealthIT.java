package io.epp.server.vllm;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.vllm.SteadyLoad.Call;
import java.time.Duration;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.concurrent.Callable;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import tools.jackson.databind.JsonNode;

/**
 * Four engines serve a steady load through the front, while one of them is broken and then healed. The picker's
 * promises are in seconds, so this test, unlike the others, asserts on real time.
 */
@Order(9)
class HealthIT {
    private static final int MOST_TRIES_TO_NOTICE = 5;
    private static final Duration TIME_TO_NOTICE = Duration.ofSeconds(15);
    private static final Duration TIME_TO_RETURN = Duration.ofSeconds(30);
    /** How long the engine stays broken after the picker has noticed. */
    private static final Duration OUTAGE = Duration.ofSeconds(20);
    /** An engine has its share if it served {@link #LEAST_SHARE} of the latest requests, where 6 would be even. */
    private static final int LATEST_REQUESTS = 24;

    private static final int LEAST_SHARE = 4;

    private final Set<String> causes = new LinkedHashSet<>();
    private final SoftAssertions softly = new SoftAssertions();

    @AutoClose
    private Picker picker;

    private Engine broken;

    @ParameterizedTest
    @EnumSource
    void brokenEngineIsAvoidedUntilItHeals(Outage outage) throws Exception {
        List<Engine> engines = Setup.BREAKABLE.engines();
        broken = engines.get(outage.ordinal());
        for (Engine engine : engines) {
            // An engine's first answer is slow.
            engine.client.ask(Api.CHAT, Api.CHAT.request(List.of("Hello"), 1)).succeeded();
        }
        picker = Picker.of(engines, Picker.Index.APPROXIMATE);

        var load = new SteadyLoad(picker.client(Picker.Way.FRONT).port());
        String figures;
        try (load) {
            eventually(() -> assertThat(hasItsShare(load, 0)).isTrue());
            outage.begin(broken);
            try {
                figures = watchOutage(load, engines.size());
            } finally {
                outage.end(broken);
            }
            figures += "; " + watchReturn(load);
        }
        figures += "; " + judgeClients(load);

        softly.assertThat(causes).as("the causes shown").contains(outage.cause);
        Results.summarize("An engine that is %s %s: %s", outage.name().toLowerCase(Locale.ROOT), causes, figures);
        softly.assertAll();
    }

    private String watchOutage(SteadyLoad load, int engines) throws Exception {
        long triesAtStart = tries();
        Duration noticed = watch(TIME_TO_NOTICE.multipliedBy(2), () -> !isOk());
        long failedTries = tries() - triesAtStart;
        softly.assertThat(!isOk() && (failedTries <= MOST_TRIES_TO_NOTICE || noticed.compareTo(TIME_TO_NOTICE) <= 0))
                .as("noticed in time, after %s and %d tries", noticed, failedTries)
                .isTrue();

        List<Call> earlier = load.calls();
        watch(OUTAGE, () -> false);
        long probes = tries() - triesAtStart - failedTries;
        int requests = load.calls().size() - earlier.size();
        softly.assertThat(probes).as("tries among %d requests", requests).isLessThan(requests / engines / 2);
        softly.assertThat(earlier)
                .as("requests that still wait for the broken engine")
                .allMatch(call -> call.hasEnded() || call.hasBegun());
        return "avoided after %.1f s and %d tries, then tried by %d of %d requests"
                .formatted(seconds(noticed), failedTries, probes, requests);
    }

    private String watchReturn(SteadyLoad load) throws Exception {
        int sentBefore = load.calls().size();
        Duration returned = watch(TIME_TO_RETURN.multipliedBy(2), () -> isOk() && hasItsShare(load, sentBefore));
        softly.assertThat(returned).as("the time to regain its share").isLessThanOrEqualTo(TIME_TO_RETURN);
        return "back to its share %.1f s after healing".formatted(seconds(returned));
    }

    private String judgeClients(SteadyLoad load) throws Exception {
        List<Call> calls = load.calls();
        eventually(() -> assertThat(calls).allMatch(Call::hasEnded));
        List<Call> failedAtOnce = calls.stream().filter(Call::failedAtOnce).toList();
        softly.assertThat(failedAtOnce).as("failures before an answer began").isEmpty();
        return "of %d requests, %d failed before their answer began and %d after, and the slowest took %.1f s"
                .formatted(
                        calls.size(),
                        failedAtOnce.size(),
                        calls.stream().filter(call -> !call.succeeded()).count() - failedAtOnce.size(),
                        seconds(calls.stream()
                                .map(Call::took)
                                .max(Comparator.naturalOrder())
                                .orElseThrow()));
    }

    /** Notes the causes that the picker shows, until the condition holds or the time is up. Returns the time taken. */
    private Duration watch(Duration limit, Callable<Boolean> condition) throws Exception {
        long start = System.nanoTime();
        while (!condition.call() && System.nanoTime() - start <= limit.toNanos()) {
            shown().path("healthCause").stringValueOpt().ifPresent(causes::add);
            Thread.sleep(200);
        }
        return Duration.ofNanos(System.nanoTime() - start);
    }

    private boolean hasItsShare(SteadyLoad load, int firstCall) {
        List<Call> calls = load.calls();
        return calls.stream()
                        .skip(Math.max(firstCall, calls.size() - LATEST_REQUESTS))
                        .filter(call -> call.wasServedBy(broken))
                        .count()
                >= LEAST_SHARE;
    }

    private boolean isOk() throws Exception {
        return shown().get("health").asString().equals("ok");
    }

    /** The requests sent to the broken engine, including those that the front then sent elsewhere. */
    private long tries() throws Exception {
        return shown().get("requests").asLong();
    }

    private JsonNode shown() throws Exception {
        return picker.endpoints().stream()
                .filter(endpoint -> endpoint.get("name").asString().equals(broken.name))
                .findFirst()
                .orElseThrow();
    }

    private static double seconds(Duration duration) {
        return duration.toMillis() / 1e3;
    }
}
