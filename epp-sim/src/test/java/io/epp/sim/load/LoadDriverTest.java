package io.epp.sim.load;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.sim.engine.EngineStats;
import io.epp.sim.load.LoadDriver.Progress;
import io.epp.sim.load.LoadDriver.Settings;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.sim.workload.DemoWorkload;
import io.epp.sim.workload.MooncakeTrace;
import io.epp.sim.workload.WorkloadRequest;
import io.epp.testing.RealParts;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;

class LoadDriverTest {
    private static final Duration AMPLE = Duration.ofMinutes(2);
    private static final Settings FAST = new Settings(PodSettings.DEFAULT_MODEL_NAME, 1000, AMPLE, AMPLE);

    private final List<Progress> progress = new ArrayList<>();

    @Test
    void demoWorkloadIsServedThroughAPickerAndUsageAgreesWithTheEngines() throws Exception {
        var turn = new AtomicInteger();
        try (var pod = fastPod(2);
                var picker = new EchoPicker(
                        () -> pod.addresses().get(turn.getAndIncrement() % 2).toString(), null);
                var sender = ExtProcSender.plaintext(picker.address())) {
            var results = LoadDriver.play(DemoWorkload.generate(100, 1), sender, FAST, progress::add);

            assertThat(results).hasSize(100).allMatch(RequestResult::succeeded);
            assertThat(pod.stats()).map(EngineStats::finished).containsExactly(50L, 50L);
            assertThat(results.stream().mapToLong(RequestResult::cachedTokens).sum())
                    .isPositive()
                    .isEqualTo(pod.stats().stream()
                            .mapToLong(EngineStats::cachedTokens)
                            .sum());
            assertThat(progress).startsWith(new Progress(100, 0, 0, 0)).endsWith(new Progress(100, 100, 100, 0));
        }
    }

    @Test
    void productionTraceIsServedOverPlainHttp() throws Exception {
        var trace = MooncakeTrace.read(RealParts.fixture("traces/conversation_trace.jsonl.gz"), 50);
        try (var pod = fastPod(1);
                var sender = new HttpSender(pod.addresses().get(0))) {
            var results = LoadDriver.play(trace, sender, FAST, progress::add);

            assertThat(results)
                    .map(RequestResult::endpoint)
                    .containsOnly(pod.addresses().get(0));
            assertThat(results)
                    .as("the chat template adds five tokens")
                    .map(result -> result.promptTokens() - 5)
                    .isEqualTo(trace.stream().map(WorkloadRequest::inputTokens).toList());
        }
    }

    @Test
    void sendingWaitsForNoAnswerAndBothTimeLimitsHold() throws Exception {
        WorkloadRequest request = DemoWorkload.generate(1, 1).get(0);
        var workload =
                List.of(request, request, request.arrivingAt(Duration.ofHours(1).toNanos()));
        Sender silent = new Sender() {
            @Override
            public CompletableFuture<RequestResult> send(String path, byte[] body) {
                return new CompletableFuture<>();
            }

            @Override
            public void close() {}
        };

        var results = LoadDriver.play(workload, silent, new Settings("m", 1, AMPLE, Duration.ZERO), progress::add);

        assertThat(results)
                .hasSize(2)
                .map(RequestResult::failure)
                .containsOnly("no whole answer within the time limit");
        assertThat(progress).endsWith(new Progress(2, 2, 2, 2));
    }

    private static SimulatedPod fastPod(int ranks) throws Exception {
        return SimulatedPod.start(PodSettings.builder()
                .ranks(ranks)
                .speed(1000)
                .streamInterval(32)
                .build());
    }
}
