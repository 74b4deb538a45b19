package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.sim.load.HttpSender;
import io.epp.sim.load.LoadDriver;
import io.epp.sim.load.RequestResult;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import java.time.Duration;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class TraceThroughEnvoyTest {
    private static final int REQUESTS = 1000;
    private static final double SPEED = 40;

    @ParameterizedTest
    @EnumSource(names = {"DUPLEX", "BUFFERED"})
    void conversationsReachThePickedRanksWithNoFailure(EnvoyTest.Mode mode) throws Exception {
        var trace = Conversations.first(REQUESTS);
        var settings =
                PodSettings.builder().ranks(4).speed(SPEED).streamInterval(64).build();
        try (var pod = SimulatedPod.start(settings);
                var picker = new TestPicker(
                        0,
                        "--secure-serving",
                        "--endpoints="
                                + pod.addresses().stream()
                                        .map(Address::toString)
                                        .collect(Collectors.joining(",")));
                var envoy = new Envoy(picker.server.grpcPort(), mode);
                var client =
                        new HttpSender(new Address("127.0.0.1", envoy.uri("/").getPort()))) {
            var limit = Duration.ofMinutes(2);

            List<RequestResult> results = LoadDriver.play(
                    trace,
                    client,
                    new LoadDriver.Settings(PodSettings.DEFAULT_MODEL_NAME, SPEED, limit, limit),
                    progress -> {});

            assertThat(results).hasSize(REQUESTS).allMatch(RequestResult::succeeded);
            picker.awaitIdle();
            for (Address rank : pod.addresses()) {
                long served = results.stream()
                        .filter(result -> rank.equals(result.endpoint()))
                        .count();
                assertThat(served).isPositive().isEqualTo((long)
                        picker.sum("llm_d_epp_scheduler_attempts_total", "\"" + rank + "\""));
            }
            assertThat((long) picker.sum("llm_d_epp_request_input_tokens_sum"))
                    .isEqualTo(results.stream()
                            .mapToLong(RequestResult::promptTokens)
                            .sum());
        }
    }
}
