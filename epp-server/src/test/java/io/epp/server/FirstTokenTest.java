package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import com.sun.net.httpserver.HttpExchange;
import io.epp.server.log.Logging;
import io.epp.testing.CapturedLog;
import io.epp.testing.RealParts;
import java.io.IOException;
import java.io.InputStream;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.Semaphore;
import java.util.concurrent.locks.LockSupport;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.slf4j.LoggerFactory;

/** The two-filter set-up of {@code config/envoy-first-token.yaml}, on real Envoy. */
class FirstTokenTest {
    private static final String FILE = "envoy-first-token.yaml";
    private static final String OPENING = "data: {\"choices\":[{\"delta\":{\"role\":\"assistant\"}}]}\n\n";
    private static final String TOKEN = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n";
    private static final String DONE = "data: [DONE]\n\n";

    /** {@code -Depp.streams=20000} makes a longer run. */
    private static final int STREAMS = Integer.getInteger("epp.streams", 2000);

    private final HttpClient client =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private final CapturedLog log = new CapturedLog();
    private final Semaphore goOn = new Semaphore(0);
    private TestPicker picker;
    private Envoy envoy;

    private MockEngine start(UnaryOperator<String> edit, String... flags) throws Exception {
        picker = new TestPicker(
                1,
                Stream.concat(Stream.of("--secure-serving"), Stream.of(flags)).toArray(String[]::new));
        envoy = new Envoy(FILE, 2, picker.server.grpcPort(), edit);
        return picker.engines.get(0);
    }

    @AfterEach
    void stop() throws Exception {
        goOn.release(100);
        log.close();
        if (envoy != null) {
            envoy.close();
            picker.close();
        }
    }

    private HttpRequest.Builder chat() {
        return HttpRequest.newBuilder(envoy.uri("/v1/chat/completions"))
                .header("content-type", "application/json")
                .POST(BodyPublishers.ofString(
                        "{\"model\":\"m\",\"stream\":true,\"messages\":[{\"role\":\"user\",\"content\":\"hi\"}]}"));
    }

    private InputStream open(HttpRequest.Builder request) throws Exception {
        return client.send(request.build(), BodyHandlers.ofInputStream()).body();
    }

    private static void beginEvents(HttpExchange exchange) throws IOException {
        exchange.getResponseHeaders().set("content-type", "text/event-stream");
        exchange.sendResponseHeaders(200, 0);
    }

    private static void write(HttpExchange exchange, String text) throws IOException {
        exchange.getResponseBody().write(text.getBytes(UTF_8));
        exchange.getResponseBody().flush();
    }

    /** Sends each piece once the test allows it, the first at once. */
    private void stepThrough(HttpExchange exchange, String... pieces) throws IOException {
        beginEvents(exchange);
        for (String piece : pieces) {
            write(exchange, piece);
            goOn.acquireUninterruptibly();
        }
    }

    private static void read(InputStream answer, String expected) throws IOException {
        assertThat(new String(answer.readNBytes(expected.length()), UTF_8)).isEqualTo(expected);
    }

    private double outcomes(String name) throws IOException {
        return picker.sum("epp_engine_outcomes_total", "\"" + name + "\"");
    }

    @Test
    void itDiffersFromTheUsualConfigOnlyInHowResponsesAreShown() throws Exception {
        List<String> usual = settingsOf("envoy.yaml");

        assertThat(settingsOf(FILE))
                .containsSubsequence(usual.stream()
                        .filter(line -> !line.matches(".*(response_body_mode|epp.usage|http2_protocol_options).*"))
                        .toList());
    }

    private static List<String> settingsOf(String file) throws IOException {
        return Files.readAllLines(RealParts.repository().resolve("config/" + file)).stream()
                .filter(line -> !line.strip().startsWith("#"))
                .toList();
    }

    @Test
    void pickerSeesTheFirstTokenAndTheEndAndNoChunkBetween() throws Exception {
        start(config -> config, "--usage-log").answer = exchange -> {
            stepThrough(exchange, OPENING, TOKEN, TOKEN.repeat(9));
            exchange.close();
        };

        try (InputStream answer = open(chat())) {
            read(answer, OPENING);
            assertThat(picker.sum("llm_d_epp_request_ttft_seconds_count")).isZero();
            goOn.release();
            read(answer, TOKEN);
            assertThat(picker.sum("llm_d_epp_request_ttft_seconds_count")).isOne();
            goOn.release();
            read(answer, TOKEN.repeat(9));
            assertThat(picker.inFlight()).containsExactly(1);
            goOn.release();
            assertThat(answer.read()).isEqualTo(-1);
        }

        picker.awaitIdle();
        assertThat(picker.sum("llm_d_epp_request_streaming_itl_seconds_count")).isZero();
        assertThat(picker.sum("llm_d_epp_response_size_bytes_sum")).isEqualTo(OPENING.length() + 10 * TOKEN.length());
        assertThat(outcomes("answered")).isOne();
        assertThat(picker.sum("epp_unjoined_responses_total")).isZero();
    }

    @Test
    void largeFirstEventDoesNotShrinkTheEstimateOfTheRest() throws Exception {
        ((Logger) LoggerFactory.getLogger(Logging.USAGE_LOGGER)).setLevel(Level.INFO);
        String echo = TOKEN.replace("\"a\"", "\"" + "p".repeat(3000) + "\"");
        String rest = TOKEN.replace("\"a\"", "\"" + "t".repeat(401 - TOKEN.length()) + "\"")
                .repeat(100);
        start(config -> config, "--usage-log").answer = exchange -> {
            stepThrough(exchange, echo);
            write(exchange, rest);
            exchange.close();
        };

        try (InputStream answer = open(chat())) {
            read(answer, echo);
            goOn.release();
            read(answer, rest);
            assertThat(answer.read()).isEqualTo(-1);
        }

        picker.awaitIdle();
        eventually(() -> assertThat(log.fields("completionTokens")).containsExactly("101"));
    }

    @Test
    void answerThatIsNotStreamedIsReadToItsUsage() throws Exception {
        String body =
                "{\"text\":\"" + "y".repeat(300_000) + "\",\"usage\":{\"prompt_tokens\":3,\"completion_tokens\":5}}";
        start(config -> config).answer = exchange -> {
            exchange.getResponseHeaders().set("content-type", "application/json");
            MockEngine.send(exchange, body);
        };

        assertThat(client.send(chat().build(), BodyHandlers.ofString()).body().equals(body))
                .isTrue();

        picker.awaitIdle();
        assertThat(picker.sum("llm_d_epp_request_output_tokens_sum")).isEqualTo(5);
    }

    @Test
    void engineThatBreaksOffIsBlamedAndAClientThatLeavesIsNot() throws Exception {
        MockEngine engine = start(config -> config);
        engine.answer = exchange -> stepThrough(exchange, TOKEN);
        try (InputStream answer = open(chat())) {
            read(answer, TOKEN);
        }
        picker.awaitIdle();
        assertThat(picker.sum("epp_engine_outcomes_total")).isZero();

        try (InputStream answer = open(chat())) {
            read(answer, TOKEN);
            engine.close();
            assertThatIOException().isThrownBy(answer::read);
        }

        picker.awaitIdle();
        assertThat(outcomes("broken_off")).isOne();
        assertThat(picker.sum("epp_engine_outcomes_total")).isOne();
    }

    @Test
    void refusalsAndEnvoysOwnErrorsPassAndLeaveNothingOpen() throws Exception {
        MockEngine engine = start(config -> config);
        var refused = client.send(chat().POST(BodyPublishers.ofString("{")).build(), BodyHandlers.ofString());
        engine.close();
        var failed = client.send(chat().build(), BodyHandlers.ofString());

        assertThat(refused.statusCode()).isEqualTo(400);
        assertThat(refused.body()).contains("\"error\"");
        assertThat(failed.statusCode()).isEqualTo(503);
        assertThat(failed.body()).contains("upstream connect error");
        picker.awaitIdle();
        assertThat(outcomes("unreachable")).isOne();
        assertThat(picker.sum("epp_unjoined_responses_total")).isZero();
    }

    @Test
    void featuresThatNeedWholeResponsesAreNamed() throws Exception {
        start(config -> config, "--usage-log").answer = exchange -> MockEngine.send(exchange, "{\"model\":\"other\"}");

        var request = chat().header("x-llm-d-model-name-rewrite", "other").header("x-llm-d-slo-tpot-ms", "50");
        assertThat(client.send(request.build(), BodyHandlers.ofString()).body()).contains("other");

        assertThat(String.join("\n", log.warnings()))
                .contains("names the target model", "usage records", "latency targets");
    }

    @ParameterizedTest
    @CsvSource({
        "'(?s) +# Tells the picker how.*?(?= +route_config)', access_log, access log",
        "'(?s) +# Shows a response.*?(?= +- name: envoy.filters.http.ext_proc)', first_token, first-token filter"
    })
    void missingPartOfTheSetUpIsReportedAndRequestsStillEnd(String part, String label, String words) throws Exception {
        start(config -> config.replaceFirst(part, "")).answer = exchange -> {
            beginEvents(exchange);
            write(exchange, TOKEN);
            goOn.acquireUninterruptibly();
            exchange.close();
        };

        try (InputStream answer = open(chat())) {
            read(answer, TOKEN);
            goOn.release();
            assertThat(answer.read()).isEqualTo(-1);
        }

        picker.awaitIdle();
        assertThat(picker.sum("epp_unjoined_responses_total", label)).isOne();
        assertThat(log.warnings()).anyMatch(line -> line.contains(words));
        assertThat(outcomes("answered")).isOne();
    }

    @Test
    void noByteIsLostInThousandsOfStreamsAtEveryPace() throws Exception {
        MockEngine engine = start(config -> config);
        engine.answer = exchange -> {
            int seed = Integer.parseInt(exchange.getRequestHeaders().getFirst("x-seed"));
            long gapNanos = new long[] {0, 0, 20_000, 200_000, 1_000_000, 5_000_000}[seed % 6];
            beginEvents(exchange);
            for (String piece : piecesOf(seed)) {
                write(exchange, piece);
                LockSupport.parkNanos(gapNanos);
            }
            exchange.close();
        };
        ExecutorService clients = Executors.newFixedThreadPool(48);
        try {
            List<Callable<Boolean>> streams = IntStream.range(0, STREAMS)
                    .<Callable<Boolean>>mapToObj(seed -> () -> arrivesWhole(seed))
                    .toList();
            List<Future<Boolean>> results = clients.invokeAll(streams);
            for (int seed = 0; seed < STREAMS; seed++) {
                assertThat(results.get(seed).get())
                        .as("stream %d arrived whole", seed)
                        .isTrue();
            }
        } finally {
            clients.shutdownNow();
        }

        picker.awaitIdle();
        assertThat(picker.sum("llm_d_epp_request_ttft_seconds_count")).isEqualTo(STREAMS);
        assertThat(outcomes("answered")).isEqualTo(STREAMS);
    }

    /** Some clients begin to read late, so that Envoy's buffers fill. */
    private boolean arrivesWhole(int seed) throws Exception {
        try (InputStream answer = open(chat().header("x-seed", "" + seed))) {
            LockSupport.parkNanos(seed % 7 == 0 ? 50_000_000 : 0);
            return new String(answer.readAllBytes(), UTF_8).equals(String.join("", piecesOf(seed)));
        }
    }

    /** An answer with or without an opening, with a few very large events, and cut into writes at any byte. */
    private static List<String> piecesOf(int seed) {
        var random = new SplittableRandom(seed);
        var text = new StringBuilder(": keep-alive\n\n".repeat(random.nextInt(2)) + OPENING.repeat(random.nextInt(2)));
        for (int token = random.nextInt(30); token >= 0; token--) {
            text.append(TOKEN.replace(
                    "\"a\"", "\"" + token + "x".repeat(random.nextInt(300) == 0 ? 200_000 : 0) + "\""));
        }
        text.append(DONE);
        List<String> pieces = new ArrayList<>();
        for (int at = 0, count = 1 + random.nextInt(30); at < text.length(); ) {
            int end = Math.min(text.length(), at + 1 + random.nextInt(2 * text.length() / count));
            pieces.add(text.substring(at, end));
            at = end;
        }
        return pieces;
    }
}
