package io.epp.server;

import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.server.GatewayStream.completion;
import static io.epp.testing.Eventually.eventually;
import static io.grpc.health.v1.HealthCheckResponse.ServingStatus.NOT_SERVING;
import static io.grpc.health.v1.HealthCheckResponse.ServingStatus.SERVING;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.ApiServer;
import io.epp.testing.Eventually;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.FutureTask;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class DrainTest {
    private static final String DRAIN = "--drain-timeout=30s";

    @Test
    void f30DrainsWhileAFileIsStillWatched(@TempDir Path folder) throws Exception {
        try (var first = new MockEngine("127.0.0.1");
                var second = new MockEngine("127.0.0.1")) {
            String entry = "endpoints: [{address: 127.0.0.1, port: %d}]";
            Path file = Files.writeString(folder.resolve("endpoints.yaml"), entry.formatted(first.address.port()));
            try (var picker = new TestPicker(List.of(), DRAIN, "--endpoints-file=" + file)) {
                assertDrains(picker, () -> Files.writeString(file, entry.formatted(second.address.port())), second);
            }
        }
    }

    @Test
    void f30DrainsWhilePodsAreStillWatched() throws Exception {
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        try (var first = new MockEngine("127.0.0.1");
                var second = new MockEngine("127.0.0.2", first.address.port());
                var picker = new TestPicker(
                        List.of(),
                        DRAIN,
                        "--kubeconfig=" + api.adminKubeconfig(),
                        "--pool-namespace=" + namespace,
                        "--endpoint-selector=app=vllm",
                        "--endpoint-target-ports=" + first.address.port())) {
            api.startPod(namespace, "first", "127.0.0.1", Map.of("app", "vllm"));
            eventually(() -> assertThat(picker.endpoints()).hasSize(1));

            assertDrains(picker, () -> api.startPod(namespace, "second", "127.0.0.2", Map.of("app", "vllm")), second);
        }
    }

    private static void assertDrains(TestPicker picker, Eventually.Check addEndpoint, MockEngine added)
            throws Exception {
        int health = picker.server.healthPort();
        GatewayStream open = picker.post(COMPLETIONS, completion("early"));
        open.destination();
        open.returnedBody();
        eventually(() -> assertThat(TestPicker.health(health, "readiness")).isEqualTo(SERVING));
        var drain = new FutureTask<>(() -> {
            picker.server.drain();
            return "drained";
        });

        new Thread(drain).start();

        eventually(() -> assertThat(TestPicker.health(health, "readiness")).isEqualTo(NOT_SERVING));
        assertThat(TestPicker.health(health, "liveness")).isEqualTo(SERVING);
        addEndpoint.run();
        eventually(() -> assertThat(picker.endpoints())
                .anyMatch(endpoint -> endpoint.address().equals(added.address)));
        GatewayStream late = picker.post(COMPLETIONS, completion("late"));
        assertThat(late.destination()).isEqualTo(added.address.toString());
        late.finish();

        picker.clock.advance(Duration.ofSeconds(30));
        eventually(() -> {
            GatewayStream tooLate = picker.open().get("/v1/models");
            var refusal = tooLate.finish().get(0).getImmediateResponse();
            assertThat(refusal.getStatus().getCodeValue()).isEqualTo(503);
            assertThat(GatewayStream.setBy(refusal.getHeaders())).containsValue("rejected-shutting-down");
        });
        assertThat(drain.isDone()).isFalse();
        assertThat(open.responseHeaders(200, "").responseBody("whole", true).finish())
                .hasSize(2);
        assertThat(drain.get()).isEqualTo("drained");
    }
}
