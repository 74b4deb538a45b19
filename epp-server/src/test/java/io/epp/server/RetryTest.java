package io.epp.server;

import static io.epp.server.GatewayStream.completion;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpHandler;
import io.epp.datastore.Health;
import io.epp.server.checks.Check;
import io.epp.server.support.Closer;
import java.net.Socket;
import java.net.http.HttpResponse.BodyHandlers;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A broken engine beside a sound one, through the front and through real Envoy with the shipped config. */
class RetryTest {
    private static final String ANSWER = "data: {\"choices\":[{\"text\":\"a\"}]}\n\ndata: [DONE]\n\n";
    private static final String ERROR = "data: {\"error\":{\"message\":\"fault\",\"code\":500}}\n\ndata: [DONE]\n\n";
    private static final String STORED = "{\"model\":\"m\",\"input\":\"a\"}";

    private final Closer closer = new Closer();
    private TestPicker picker;
    private HttpCaller caller;
    private MockEngine broken;
    private MockEngine sound;

    /** The broken engine looks idle, and so is picked first. */
    private void start(String way) throws Exception {
        picker = closer.own(new TestPicker(2, "--http-port=0", "--secure-serving", "--metrics-staleness-threshold=1h"));
        broken = picker.engines.get(0);
        sound = picker.engines.get(1);
        broken.metrics = MockEngine.page(0, "vllm:generation_tokens_total 5");
        sound.metrics = MockEngine.page(9, "");
        sound.answer = events(ANSWER);
        eventually(() ->
                assertThat(picker.sum("llm_d_epp_per_endpoint_queue_size")).isEqualTo(9));
        eventually(() ->
                assertThat(picker.endpoints().get(0).vitals().showsProgress()).isTrue());
        caller = new HttpCaller(
                way.equals("front")
                        ? picker.server.httpPort()
                        : closer.own(new Envoy(picker.server.grpcPort(), config -> config))
                                .uri("/")
                                .getPort());
    }

    @AfterEach
    void nothingIsLeftHeld() throws Exception {
        try (closer) {
            picker.awaitIdle();
        }
    }

    private static HttpHandler events(String text) {
        return exchange -> {
            exchange.getResponseHeaders().set("content-type", "text/event-stream");
            MockEngine.send(exchange, text);
        };
    }

    private static HttpHandler fault(String name) {
        return switch (name) {
            case "error event" -> events("event: ping\ndata: {}\n\n" + ERROR);
            case "no last event" -> events(": keep-alive\n\n");
            case "reset" -> HttpExchange::close;
            default -> exchange -> MockEngine.send(exchange, Integer.parseInt(name), "no");
        };
    }

    @ParameterizedTest
    @CsvSource({
        "front, 500, 3, server_errors",
        "front, error event, 3, error_events",
        "front, no last event, 3, cut_streams",
        "front, reset, 3, cut_streams",
        "front, 503, 1, busy",
        "front, 429, 1, busy",
        "envoy, 500, 3, server_errors",
        "envoy, reset, 3, cut_streams",
        "envoy, 503, 1, busy"
    })
    void noClientSeesTheFailureAndItsCauseIsNamed(String way, String fault, int tries, String cause) throws Exception {
        start(way);
        broken.answer = fault(fault);

        for (int i = 0; i < 8; i++) {
            assertThat(caller.post("/v1/completions", completion("p" + i)).body())
                    .isEqualTo(ANSWER);
        }

        assertThat(broken.seen).hasSize(tries);
        assertThat(picker.samples("epp_endpoint_unhealthy", "cause=\"" + cause + "\""))
                .containsExactly(1.0);
        picker.server.watchdog().round();
        assertThat(picker.server.watchdog().findings())
                .filteredOn(finding -> finding.check() == Check.FAILING_ENGINE)
                .singleElement()
                .satisfies(finding -> assertThat(finding.detail())
                        .startsWith(Health.Cause.valueOf(cause.toUpperCase(Locale.ROOT))
                                .wording()));
    }

    @ParameterizedTest
    @ValueSource(strings = {"front", "envoy"})
    void requestThatChangesStateIsRetriedOnlyIfItWasRefusedBeforeAnyWork(String way) throws Exception {
        start(way);
        broken.answer = fault("500");
        assertThat(caller.post("/v1/responses", STORED).statusCode()).isEqualTo(500);
        assertThat(caller.post("/v1/load_lora_adapter", "{}").statusCode()).isEqualTo(500);
        assertThat(sound.seen).isEmpty();

        broken.answer = fault("503");
        assertThat(caller.post("/v1/responses", STORED.replace("\"a\"", "\"b\""))
                        .statusCode())
                .isEqualTo(200);
        assertThat(broken.seen).hasSize(3);
    }

    @ParameterizedTest
    @ValueSource(strings = {"front", "envoy"})
    void clientsErrorsAreNeitherRetriedNorHeldAgainstTheEngine(String way) throws Exception {
        start(way);
        for (int status : List.of(400, 404, 501, 400, 404, 501)) {
            broken.answer = fault("" + status);
            assertThat(caller.post("/v1/completions", completion("p" + broken.seen.size()))
                            .statusCode())
                    .isEqualTo(status);
        }
        assertThat(sound.seen).isEmpty();
        assertThat(picker.samples("epp_endpoint_unhealthy")).isEmpty();
    }

    @Test
    void failureAfterOutputReachesTheClientAndCountsAsAnError() throws Exception {
        start("front");
        var received = new CountDownLatch(1);
        broken.answer = exchange -> {
            exchange.getResponseHeaders().set("content-type", "text/event-stream");
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write("data: {\"choices\":[{\"text\":\"a\"}]}\n\n".getBytes(UTF_8));
            exchange.getResponseBody().flush();
            MockEngine.await(received);
            exchange.getResponseBody().write(ERROR.getBytes(UTF_8));
            exchange.close();
        };

        try (Socket client = caller.raw(HttpCaller.rawChat(GatewayStream.chat("a"), "connection: close\r\n"))) {
            assertThat(client.getInputStream().readNBytes(12)).asString(UTF_8).isEqualTo("HTTP/1.1 200");
            received.countDown();
            assertThat(client.getInputStream().readAllBytes()).asString(UTF_8).contains(ERROR);
        }
        assertThat(sound.seen).isEmpty();
        assertThat(picker.sum("llm_d_epp_request_error_total")).isOne();
        assertThat(picker.sum("epp_engine_outcomes_total", "error_event")).isOne();
    }

    @Test
    void stalledRequestMovesOnUnlessItChangesState() throws Exception {
        start("front");
        var resumed = new CountDownLatch(1);
        broken.answer = exchange -> {
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().flush();
            MockEngine.await(resumed);
            exchange.close();
        };
        var stored = caller.postLater("/v1/responses", STORED, BodyHandlers.ofString());
        var plain = caller.postLater("/v1/completions", completion("a"), BodyHandlers.ofString());
        eventually(() -> assertThat(broken.seen).hasSize(2));

        eventually(() -> {
            picker.clock.advance(Duration.ofMillis(100));
            assertThat(plain).isDone();
        });

        assertThat(plain.join().body()).isEqualTo(ANSWER);
        assertThat(stored).isNotDone();
        resumed.countDown();
        assertThat(stored.join().headers().firstValue("x-epp-endpoint")).contains(picker.address(0));
    }

    @Test
    void lastFailureReachesTheClientAsTheEngineSentIt() throws Exception {
        start("front");
        broken.answer = fault("500");
        sound.answer = events(ERROR);

        assertThat(caller.post("/v1/completions", completion("a")).body()).isEqualTo(ERROR);
        assertThat(picker.sum("epp_proxy_events_total", "retried")).isOne();
    }
}
