package io.epp.server;

import static io.epp.server.GatewayStream.chat;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.sun.net.httpserver.HttpExchange;
import io.epp.testing.RealParts;
import java.io.IOException;
import java.net.Socket;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.time.Duration;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The picker's own HTTP port. */
class FrontTest {
    private static final String CLOSE = "connection: close\r\n";

    private TestPicker picker;
    private HttpCaller front;
    private MockEngine first;

    private void start(int ranks, String... flags) throws Exception {
        picker = new TestPicker(
                ranks,
                Stream.concat(Stream.of("--http-port=0"), Stream.of(flags)).toArray(String[]::new));
        front = new HttpCaller(picker.server.httpPort());
        first = picker.engines.get(0);
    }

    @AfterEach
    void nothingIsLeftHeld() throws Exception {
        try (TestPicker started = picker) {
            started.awaitIdle();
            eventually(() -> assertThat(started.server.proxy().openRequests()).isZero());
        }
    }

    @Test
    void passesBytesAndHeadersCountsUsageAndReusesItsConnection() throws Exception {
        start(1);
        String body = "{ \"model\":\"m\", \"kv_transfer_params\":{\"lmcache.tag\":1}, \"prompt\":\"é\" }";
        first.answer = exchange -> MockEngine.send(exchange, "{\"usage\":{\"prompt_tokens\":7}}");

        HttpResponse<String> answer = front.post("/v1/completions?a=b", body, "x-mine", "1");
        front.post("/v1/completions", body);

        assertThat(answer.body()).isEqualTo("{\"usage\":{\"prompt_tokens\":7}}");
        assertThat(answer.headers().firstValue("x-epp-endpoint")).contains(picker.address(0));
        assertThat(first.seen.get(0).text()).isEqualTo(body);
        assertThat(first.seen.get(0).headers().getFirst("x-mine")).isEqualTo("1");
        assertThat(first.last().clientPort()).isEqualTo(first.seen.get(0).clientPort());
        eventually(() ->
                assertThat(picker.sum("llm_d_epp_request_input_tokens_sum")).isEqualTo(14));
        String manual = Files.readString(RealParts.repository().resolve("docs/reference/metrics.md"));
        assertThat(picker.seriesNames())
                .contains("epp_proxy_events_total")
                .allMatch(name -> manual.contains("`" + name + "`"));
    }

    @Test
    void triesOtherEndpointsUntilNoneIsLeft() throws Exception {
        start(3);
        first.close();
        picker.engines.get(1).close();
        MockEngine last = picker.engines.get(2);

        for (int i = 0; i < 6; i++) {
            assertThat(front.chat(chat("hello " + i)).statusCode()).isEqualTo(200);
        }
        assertThat(picker.sum("llm_d_epp_request_total")).isEqualTo(6);
        assertThat(picker.sum("epp_proxy_events_total", "unreachable")).isEqualTo(2);

        last.answer = HttpExchange::close;
        assertThat(front.chat(chat("a")).statusCode()).isEqualTo(502);
        assertThat(last.seen).hasSize(7);

        last.close();
        assertThat(front.chat(chat("a")).statusCode()).isEqualTo(503);
    }

    @Test
    void f3EngineThatFailsAtOnceGetsATrickleUntilItHeals() throws Exception {
        start(3);
        first.answer = exchange -> MockEngine.send(exchange, 500, "no");
        picker.engines.get(1).answer = exchange -> MockEngine.send(exchange, 400, "your fault");

        sendOnceASecond(60);
        assertThat(first.seen).hasSizeBetween(5, 10);
        assertThat(picker.engines.get(1).seen).hasSizeGreaterThan(20);
        assertThat(picker.sum("epp_failing_endpoints")).isOne();

        first.answer = exchange -> MockEngine.send(exchange, "{}");
        sendOnceASecond(60);
        assertThat(first.seen).hasSizeGreaterThan(20);

        picker.engines.forEach(engine -> engine.answer = exchange -> MockEngine.send(exchange, 500, "all down"));
        for (int i = 0; i < 20; i++) {
            assertThat(front.chat(chat("a")).body()).isEqualTo("all down");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"at once", "after the head", "after a chunk"})
    void engineThatDropsItsConnectionsGetsATrickleToo(String when) throws Exception {
        start(2);
        first.answer = exchange -> {
            if (!when.equals("at once")) {
                exchange.sendResponseHeaders(200, 100);
                exchange.getResponseBody().write(new byte[when.equals("after a chunk") ? 10 : 0]);
                exchange.getResponseBody().flush();
            }
            throw new IOException("dropped");
        };

        for (int i = 0; i < 30; i++) {
            String streamed = "{\"stream\":true," + chat("hello " + i).substring(1);
            catchThrowable(() -> front.chat(streamed));
            picker.awaitIdle();
        }
        assertThat(first.seen).hasSize(3);
        assertThat(picker.engines.get(1).seen).hasSize(when.equals("after a chunk") ? 27 : 30);
    }

    private void sendOnceASecond(int count) throws Exception {
        for (int i = 0; i < count; i++) {
            front.chat(chat("hello " + i));
            picker.clock.advance(Duration.ofSeconds(1));
        }
    }

    @Test
    void mergesTheModelsOfTheEnginesThatAnswer() throws Exception {
        start(4);
        first.answer = exchange -> MockEngine.send(exchange, "{\"data\":[{\"id\":\"m\"},{\"id\":\"a\"}]}");
        picker.engines.get(1).answer =
                exchange -> MockEngine.send(exchange, "{\"data\":[{\"id\":\"m\"},{\"id\":\"b\"}]}");
        picker.engines.get(2).answer = exchange -> MockEngine.send(exchange, "<html>");
        picker.engines.get(3).close();

        assertThat(front.get("/v1/models", "authorization", "Bearer k").body())
                .isEqualTo("{\"object\":\"list\",\"data\":[{\"id\":\"a\"},{\"id\":\"b\"},{\"id\":\"m\"}]}");
        assertThat(first.last().headers().getFirst("authorization")).isEqualTo("Bearer k");

        picker.engines.forEach(engine -> engine.answer = exchange -> MockEngine.send(exchange, 401, "who?"));
        assertThat(front.get("/v1/models").statusCode()).isEqualTo(401);
    }

    @Test
    void refusesWithTheCause() throws Exception {
        start(1, "--max-body-size=1000");

        assertThat(front.chat("{\"model\":").body()).contains("truncated");
        assertThat(front.chat(chat("a".repeat(3 << 20))).statusCode()).isEqualTo(413);
        assertThat(front.converse("POST /v1/completions HTTP/1.1\r\ntransfer-encoding: chunked\r\n\r\n7d0\r\n"
                        + " ".repeat(2000) + "\r\n0\r\n\r\n"))
                .startsWith("HTTP/1.1 413");
        assertThat(front.converse("nonsense\r\n\r\n")).contains(" 400 ", "not valid HTTP");
        assertThat(front.converse("OPTIONS * HTTP/1.1\r\n\r\n")).contains("must be a path");
        assertThat(first.seen).isEmpty();
    }

    @Test
    void answersPipelinedRequestsInOrderAndOldClientsWithoutChunks() throws Exception {
        start(1);
        first.answer = exchange -> {
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write(first.last().body());
            exchange.close();
        };

        assertThat(front.converse(HttpCaller.rawChat("[1]", "expect: 100-continue\r\n") + "GET /health HTTP/1.1\r\n\r\n"
                        + HttpCaller.rawChat("[2]", CLOSE)))
                .containsSubsequence("100 Continue", "200 OK", "[1]", "200 OK", "200 OK", "[2]");
        assertThat(front.converse(HttpCaller.rawChat("[3]", "").replace("HTTP/1.1", "HTTP/1.0")))
                .endsWith("\r\n\r\n[3]");
    }

    @Test
    void answerThatBreaksOffIsNotPassedOffAsWhole() throws Exception {
        start(1);
        first.answer = exchange -> {
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write("data: 1\n\n".getBytes(UTF_8));
            exchange.getResponseBody().flush();
            throw new IOException("the engine dies");
        };

        assertThat(front.converse(HttpCaller.rawChat(chat("a"), ""))).endsWith("data: 1\n\n\r\n");
        assertThat(picker.sum("epp_proxy_events_total", "broken_off")).isOne();
    }

    @Test
    void slowClientHoldsTheEngineBack() throws Exception {
        start(1);
        int megabytes = 256;
        var written = new AtomicInteger();
        first.answer = exchange -> {
            exchange.getResponseHeaders().set("content-type", "audio/wav");
            exchange.sendResponseHeaders(200, (long) megabytes << 20);
            for (var megabyte = new byte[1 << 20]; written.get() < megabytes; written.incrementAndGet()) {
                exchange.getResponseBody().write(megabyte);
            }
            exchange.close();
        };

        try (Socket client = front.raw(HttpCaller.rawChat(chat("a"), CLOSE))) {
            var megabyte = new byte[1 << 20];
            for (int read = 0; read < megabytes; read++) {
                assertThat(written.get()).isLessThan(read + 100);
                assertThat(client.getInputStream().readNBytes(megabyte, 0, megabyte.length))
                        .isEqualTo(megabyte.length);
                if (read == 1) {
                    Thread.sleep(1000);
                }
            }
        }
    }

    @Test
    void drainWaitsForAnOpenRequestAndRefusesNewOnes() throws Exception {
        start(1, "--drain-timeout=0");
        var release = new CountDownLatch(1);
        first.answer = exchange -> {
            MockEngine.await(release);
            MockEngine.send(exchange, "{}");
        };
        assertThat(front.get("/health").statusCode()).isEqualTo(200);
        var open = front.chatLater(chat("a"));
        eventually(() -> assertThat(first.seen).hasSize(1));

        var drain = new FutureTask<>(() -> {
            picker.server.drain();
            return true;
        });
        new Thread(drain).start();
        eventually(() -> assertThat(front.get("/health").body()).contains("shutting down"));
        assertThat(drain).isNotDone();

        release.countDown();
        assertThat(open.get().statusCode()).isEqualTo(200);
        assertThat(drain.get()).isTrue();
    }
}
