package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.chat;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.support.Closer;
import io.epp.testing.RealParts;
import java.net.Socket;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Flow control behind the real fronts. */
class FlowControlTest {
    private static final String QUEUE = "llm_d_epp_flow_control_queue_size";
    static final String ONE_AT_A_TIME =
            "--config-text={apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, featureGates: [flowControl], "
                    + "plugins: [{type: concurrency-detector, parameters: {maxConcurrency: 1}}, {type: session-affinity-scorer}], "
                    + "flowControl: {maxRequests: 2, defaultRequestTTL: 1h, saturationDetector: {pluginRef: concurrency-detector}}}";

    private static void awaitQueue(TestPicker picker, int size) throws Exception {
        eventually(() -> assertThat(picker.sum(QUEUE)).isEqualTo(size));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void requestsWaitLeaveWithTheirClientsAndAreRefusedWhenFull(boolean throughEnvoy) throws Exception {
        try (var closer = new Closer()) {
            var picker = closer.own(new TestPicker(1, ONE_AT_A_TIME, "--http-port=0", "--secure-serving"));
            var caller = new HttpCaller(
                    throughEnvoy
                            ? closer.own(new Envoy(picker.server.grpcPort(), config -> config))
                                    .uri("/")
                                    .getPort()
                            : picker.server.httpPort());
            var release = new CountDownLatch(1);
            MockEngine engine = picker.engines.get(0);
            assertThat(caller.chat(chat("gives the model its series")).statusCode())
                    .isEqualTo(200);
            engine.seen.clear();
            engine.answer = exchange -> {
                MockEngine.await(exchange.getRequestMethod().equals("GET") ? new CountDownLatch(0) : release);
                MockEngine.send(exchange, "{}");
            };
            var running = caller.chatLater(chat("running"));
            eventually(() -> assertThat(engine.seen).hasSize(1));
            var waiting = caller.chatLater(chat("waiting"));
            try (Socket leaving =
                    caller.raw(HttpCaller.rawChat(chat("leaving"), "x-llm-d-inference-fairness-id: t\r\n"))) {
                awaitQueue(picker, 2);
                assertThat(picker.sum(
                                "inference_extension_flow_control_queue_bytes",
                                "fairness_id=\"t\"",
                                "inference_pool=\"default\""))
                        .isEqualTo(chat("leaving").length());

                HttpResponse<String> refused = caller.chat(chat("refused"));
                assertThat(refused.statusCode()).isEqualTo(429);
                assertThat(refused.headers().firstValue("retry-after")).isPresent();
                assertThat(caller.get("/version").statusCode()).isEqualTo(200);
            }
            awaitQueue(picker, 1);
            assertThat(picker.sum("llm_d_epp_flow_control_pool_saturation")).isOne();

            release.countDown();
            assertThat(running.get().headers().firstValue("x-session-token")).isPresent();
            assertThat(waiting.get().statusCode()).isEqualTo(200);
            assertThat(engine.seen).noneMatch(seen -> seen.text().contains("leaving"));
            assertThat(picker.sum("llm_d_epp_flow_control_requests_total", "EvictedContextCancelled"))
                    .isOne();
            String manual = Files.readString(RealParts.repository().resolve("docs/reference/metrics.md"));
            assertThat(picker.seriesNames()).allMatch(name -> manual.contains("`" + name + "`"));
            picker.awaitIdle();
        }
    }

    @Test
    void f6AStreamKeepsItsSlotHoweverLongItWaitsForAFirstToken() throws Exception {
        try (var picker = new TestPicker(1, ONE_AT_A_TIME)) {
            GatewayStream silent = picker.post(CHAT, chat("a"));
            silent.destination();
            GatewayStream expires = picker.post(CHAT, chat("b"));
            awaitQueue(picker, 1);
            picker.clock.advance(Duration.ofMinutes(10));
            GatewayStream next = picker.post(CHAT, chat("c"));
            awaitQueue(picker, 2);

            picker.clock.advance(Duration.ofMinutes(50));
            assertThat(GatewayStream.setBy(
                            expires.reply().getImmediateResponse().getHeaders()))
                    .containsValue("rejected-ttl-expired");
            assertThat(picker.inFlight()).containsExactly(1);
            assertThat(picker.sum(QUEUE)).isOne();

            silent.finish();
            assertThat(next.destination()).isEqualTo(picker.address(0));
        }
    }
}
