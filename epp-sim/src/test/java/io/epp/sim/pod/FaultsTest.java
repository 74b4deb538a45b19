package io.epp.sim.pod;

import static io.epp.sim.pod.PodClient.CHAT;
import static io.epp.sim.pod.PodClient.COMPLETIONS;
import static io.epp.sim.pod.PodClient.MESSAGES;
import static io.epp.sim.pod.PodClient.RESPONSES;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.sim.engine.EngineModel;
import io.epp.sim.engine.EngineStats;
import io.epp.testing.Captures;
import java.io.IOException;
import java.net.ConnectException;
import java.net.Socket;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** The shapes that these tests expect are those that real vLLM 0.32 gave in the same states. */
class FaultsTest {
    /** More tokens than the engine can generate while a test runs. */
    private static final int ENDLESS = 9_999_999;

    @AutoClose
    private static SimulatedPod pod;

    private static PodClient client;
    private static PodClient sibling;

    @BeforeAll
    static void start() throws IOException {
        var millisecondSteps = new EngineModel(1e6, 0, 0, 0, 1 << 24, 0, 1 << 24, 8192, 256);
        pod = SimulatedPod.start(PodSettings.builder()
                .modelNames(List.of("smol"))
                .ranks(2)
                .engineModel(millisecondSteps)
                .build());
        client = new PodClient(pod.addresses().get(0));
        sibling = new PodClient(pod.addresses().get(1));
    }

    @AfterEach
    void healedEngineServesAndHoldsNothing() throws Exception {
        pod.setFault(Fault.NONE);

        client.ok(CHAT, body(2, false));
        eventually(() -> assertThat(stats().running() + stats().waiting()).isZero());
        assertThat(stats().kvUsage()).isZero();
    }

    @ParameterizedTest
    @CsvSource({"SERVER_ERROR, 500, InternalServerError", "BUSY, 503, Service Unavailable"})
    void generationsAreRefusedWhileTheOtherRoutesWork(Fault fault, int status, String type) throws Exception {
        pod.setFault(fault);

        for (GenerationApi api : GenerationApi.values()) {
            for (boolean stream : List.of(true, false)) {
                var response = client.post(api.path(), body(2, stream));
                assertThat(response.statusCode()).isEqualTo(status);
                assertThat(PodClient.json(response.body()).at("/error/type").stringValue())
                        .isEqualTo(type);
            }
        }
        assertOtherRoutesWork();
    }

    @Test
    void errorEventHasTheShapeOfItsApi() throws Exception {
        pod.setFault(Fault.ERROR_EVENT);

        for (String path : List.of(CHAT, COMPLETIONS)) {
            var response = client.post(path, body(ENDLESS, true));
            assertThat(response.statusCode()).isEqualTo(200);
            assertThat(response.body()).matches("data: \\{\"error\":\\{.*\"code\":500}}\n\ndata: \\[DONE]\n\n");
        }
        assertThat(client.post(MESSAGES, body(ENDLESS, true)).body())
                .matches("event: error\ndata: \\{\"type\":\"error\",\"error\":\\{\"type\":\"internal_error\",.*\n\n");
        assertThatIOException().isThrownBy(() -> client.post(RESPONSES, body(ENDLESS, true)));
        assertThat(client.post(CHAT, body(1, false)).statusCode()).isEqualTo(500);
    }

    @Test
    void streamInProgressFailsAtItsNextToken() throws Exception {
        var response = client.postAsync(COMPLETIONS, body(ENDLESS, true).replace("{'model'", "{'n':2,'model'"));
        awaitTokens();

        pod.setFault(Fault.ERROR_EVENT);

        assertThat(response.get().body()).contains("the ").containsOnlyOnce("\"code\":500");
    }

    @ParameterizedTest
    @EnumSource
    void cutStreamHasTextButNoLastEvent(GenerationApi api) throws Exception {
        pod.setFault(Fault.CUT_STREAM);

        for (int tokens : List.of(1, ENDLESS)) {
            assertThat(client.post(api.path(), body(tokens, true)).body())
                    .contains("the ")
                    .doesNotContain("[DONE]", "message_stop", "response.completed", "\"length\"", "error");
        }
        assertThatIOException().isThrownBy(() -> client.post(api.path(), body(2, false)));
    }

    @Test
    void resetReachesTheSocket() throws Exception {
        pod.setFault(Fault.RESET);

        try (var socket = send(body(ENDLESS, true))) {
            assertThatIOException()
                    .isThrownBy(() -> socket.getInputStream().readAllBytes())
                    .withMessageContaining("reset");
        }
    }

    @ParameterizedTest
    @CsvSource({"PAUSED, metrics-busy.txt", "ASLEEP, metrics-asleep.txt"})
    void stoppedEngineLooksIdleAndServesItsRequestsOnceHealed(Fault fault, String capture) throws Exception {
        pod.setFault(fault);
        String page = client.get("/metrics").body();

        try (var stream = client.lines(CHAT, body(2, true))) {
            assertOtherRoutesWork();
            assertThat(client.get("/metrics").body()).isEqualTo(page);
            assertThat(sleepStates(page)).hasSize(3).isEqualTo(sleepStates(Captures.text(capture)));

            pod.setFault(Fault.NONE);

            assertThat(stream).contains("data: [DONE]");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"PAUSED", "ASLEEP", "FROZEN"})
    void runningRequestStandsStillAndGoesOnOnceHealed(Fault fault) throws Exception {
        try (var unused = send(body(ENDLESS, false))) {
            awaitTokens();
            client.ok("/sim/fault", "{'fault':'" + fault.label() + "'}");
            EngineStats stopped = stats();

            sibling.ok(CHAT, body(20, false));
            assertThat(stats()).isEqualTo(stopped);

            client.ok("/sim/fault", "{'fault':'none'}");
            awaitTokens();
        }
    }

    @Test
    void requestWhoseClientLeftDuringAPauseNeverRuns() throws Exception {
        pod.setFault(Fault.PAUSED);
        long before = stats().promptTokens();
        try (var socket = send(body(2, true))) {
            socket.shutdownOutput();
            assertThat(new String(socket.getInputStream().readAllBytes(), UTF_8))
                    .startsWith("HTTP/1.1 200");
        }
        assertOtherRoutesWork();

        pod.setFault(Fault.NONE);

        assertThat(stats().promptTokens()).isEqualTo(before);
    }

    @Test
    void frozenPortAnswersNothingUntilHealed() throws Exception {
        client.ok("/sim/fault", "{'fault':'frozen'}");
        var held =
                List.of(client.getAsync("/metrics"), client.getAsync("/health"), client.postAsync(CHAT, body(2, true)));

        sibling.ok(CHAT, body(20, false));
        assertThat(held).allSatisfy(response -> assertThat(response).isNotDone());

        client.ok("/sim/fault", "{'fault':'none'}");
        for (var response : held) {
            assertThat(response.get().statusCode()).isEqualTo(200);
        }
    }

    @Test
    void scrapeHangsWhileGenerationWorks() throws Exception {
        pod.setFault(Fault.METRICS_HANG);
        var scrape = client.getAsync("/metrics");

        client.ok(CHAT, body(20, false));
        assertThat(scrape).isNotDone();

        pod.setFault(Fault.NONE);
        assertThat(scrape.get().body()).contains("vllm:generation_tokens_total");
    }

    @Test
    void refusingPortCutsItsRequestsAndOpensAgainAfterTheDuration() throws Exception {
        var running = client.postAsync(CHAT, body(ENDLESS, false));
        awaitTokens();

        client.ok("/sim/fault", "{'fault':'refusing','duration':'1h'}");

        assertThatThrownBy(running::get).hasCauseInstanceOf(IOException.class);
        eventually(() -> assertThatThrownBy(() -> send("").close()).isInstanceOf(ConnectException.class));

        pod.setFault(Fault.REFUSING, Duration.ofMillis(1));
        eventually(() -> assertThat(client.getAsync("/health")).succeedsWithin(Duration.ofMinutes(1)));
    }

    @Test
    void laterFaultIsNotEndedByTheDurationOfAnEarlierOne() throws Exception {
        pod.setFault(Fault.PAUSED, Duration.ofMillis(50));
        client.ok("/sim/fault", "{'fault':'busy'}");

        sibling.ok(CHAT, body(100, false));

        assertThat(client.post(CHAT, body(2, false)).statusCode()).isEqualTo(503);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            {}                                 | fault is required
            {'fault':'slow'}                   | the names are [none, server-error,
            {'fault':'refusing'}               | refusing needs a duration
            {'fault':'busy','duration':'soon'} | is not a duration
            {'fault':'busy','duration':5}      | duration must be a string
            {'fault':'busy','for':'5s'}        | for is not known
            """)
    void badSwitchNamesTheCauseAndChangesNothing(String body, String message) throws Exception {
        var response = client.post("/sim/fault", body);

        assertThat(response.statusCode()).isEqualTo(400);
        assertThat(response.body()).contains(message);
        client.ok(CHAT, body(1, false));
    }

    private static void assertOtherRoutesWork() throws Exception {
        for (String path : List.of("/health", "/metrics", "/v1/models")) {
            assertThat(client.get(path).statusCode()).isEqualTo(200);
        }
        client.ok("/tokenize", "{'prompt':'Hi'}");
    }

    private static void awaitTokens() throws Exception {
        long before = stats().generatedTokens();
        eventually(() -> assertThat(stats().generatedTokens()).isGreaterThan(before));
    }

    private static EngineStats stats() {
        return pod.stats().get(0);
    }

    private static List<String> sleepStates(String page) {
        return page.lines()
                .filter(line -> line.startsWith("vllm:engine_sleep_state"))
                .toList();
    }

    /** A body that all four APIs take. */
    private static String body(int tokens, boolean stream) {
        return "{'model':'smol','prompt':'Hi','input':'Hi','messages':[{'role':'user','content':'Hi'}],'max_tokens':"
                + tokens + ",'max_output_tokens':" + tokens + ",'stream':" + stream + "}";
    }

    private static Socket send(String body) throws IOException {
        var socket = new Socket(client.address().ip(), client.address().port());
        String head = "POST " + CHAT + " HTTP/1.1\r\ncontent-length: " + body.length() + "\r\n\r\n";
        socket.getOutputStream().write((head + body.replace('\'', '"')).getBytes(UTF_8));
        return socket;
    }
}
