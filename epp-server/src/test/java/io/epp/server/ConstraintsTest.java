package io.epp.server;

import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.server.ModelEngines.ask;
import static io.epp.server.ModelEngines.serving;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.support.Closer;
import java.io.ByteArrayOutputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import java.util.zip.GZIPOutputStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.json.JsonMapper;

/** One pool whose engines differ in what they can serve. */
class ConstraintsTest {
    private static final String RANDOM = TestPicker.config("{type: random-picker}");
    private static final String FORM = "--b\r\nContent-Disposition: form-data; name=\"model\"\r\n\r\n%s\r\n--b--\r\n";

    private final Closer closer = new Closer();

    @AfterEach
    void stop() {
        closer.close();
    }

    private TestPicker picker(List<MockEngine> engines, String... flags) throws Exception {
        var picker = closer.own(new TestPicker(
                engines,
                Stream.concat(Stream.of("--http-port=0"), Stream.of(flags)).toArray(String[]::new)));
        ModelEngines.awaitLists(picker);
        return picker;
    }

    private static Set<Integer> ranksFor(TestPicker picker, String body) throws Exception {
        Set<Integer> ranks = new HashSet<>();
        for (int i = 0; i < 40; i++) {
            ranks.add(picker.serve(COMPLETIONS, body));
        }
        return ranks;
    }

    private static String lastDecision(TestPicker picker) throws Exception {
        return new HttpCaller(picker.server.metricsPort())
                .get("/debug/decisions?limit=1")
                .body();
    }

    @Test
    void modelAdapterAndLengthNarrowEvenARandomPickAndShowInTheDecision() throws Exception {
        TestPicker picker = picker(List.of(serving("a", 1000, "tuned"), serving("a", 100_000), serving("b")), RANDOM);

        assertThat(ranksFor(picker, ask("a", "hi"))).containsOnly(0, 1);
        assertThat(lastDecision(picker)).contains("\"name\":\"model\"");
        assertThat(ranksFor(picker, ask("b", "hi"))).containsOnly(2);
        assertThat(ranksFor(picker, ask("tuned", "hi"))).containsOnly(0);
        assertThat(lastDecision(picker)).contains("\"name\":\"adapter\"");
        assertThat(ranksFor(picker, ask("a", "word ".repeat(2000)))).containsOnly(1);
        assertThat(lastDecision(picker)).contains("\"name\":\"context-length\"");
        assertThat(ranksFor(picker, ask("b", "word ".repeat(9000))))
                .as("too long for all, but not refused")
                .containsOnly(2);
        assertThat(ranksFor(picker, ask("unlisted", "hi"))).containsOnly(0, 1, 2);
    }

    @Test
    void anAdapterSpillsWithinItsBasePastTheLoadBoundButNotAfterA404() throws Exception {
        TestPicker picker = picker(List.of(serving("a", 1000, "tuned"), serving("a", 1000), serving("b")));
        GatewayStream last;
        int rank;
        int open = 0;
        do {
            last = picker.post(COMPLETIONS, ask("tuned", "hi"));
            rank = picker.rankOf(last.destination());
        } while (rank == 0 && ++open < 200);

        assertThat(open).isBetween(2, 199);
        assertThat(rank).isEqualTo(1);
        last.responseHeaders(404, "application/json").responseBody("{}", true).finish();
        assertThat(ranksFor(picker, ask("tuned", "hi"))).containsOnly(0);
    }

    @Test
    void oneModelsQueueDoesNotHoldUpAnothers() throws Exception {
        TestPicker picker = picker(List.of(serving("a"), serving("b")), FlowControlTest.ONE_AT_A_TIME);
        GatewayStream running = picker.post(COMPLETIONS, ask("a", "first"));
        running.destination();
        GatewayStream waiting = picker.post(COMPLETIONS, ask("a", "second"));
        eventually(() ->
                assertThat(picker.sum("llm_d_epp_flow_control_queue_size")).isOne());

        assertThat(picker.serve(COMPLETIONS, ask("b", "passes"))).isEqualTo(1);
        assertThat(picker.sum("llm_d_epp_flow_control_queue_size")).isOne();
        running.finish();
        assertThat(waiting.destination()).isEqualTo(picker.address(0));
    }

    @Test
    void storedResponsesAreFoundThroughAnotherReplica() throws Exception {
        String store = closer.own(new Valkey()).flag();
        List<MockEngine> engines = List.of(serving("a"), serving("a"), serving("a"));
        TestPicker one = picker(engines, RANDOM, store);
        TestPicker other = picker(engines, RANDOM, store);
        var first = new HttpCaller(one.server.httpPort());
        var second = new HttpCaller(other.server.httpPort());

        for (int i = 1; i <= 10; i++) {
            String id = JsonMapper.shared()
                    .readTree(first.post("/v1/responses", "{\"model\":\"a\",\"input\":\"hi\"}")
                            .body())
                    .get("id")
                    .asString();
            assertThat(first.get("/v1/responses/" + id).statusCode()).isEqualTo(200);
            int sent = i;
            eventually(() -> assertThat(other.sum("epp_memory_used_bytes", "stored_responses"))
                    .isEqualTo(one.sum("epp_memory_used_bytes", "stored_responses"))
                    .isGreaterThan(sent));
            assertThat(second.post("/v1/responses/" + id + "/cancel", "").statusCode())
                    .isEqualTo(200);
            assertThat(second.post(
                                    "/v1/responses",
                                    "{\"model\":\"a\",\"input\":\"more\",\"previous_response_id\":\"" + id + "\"}")
                            .statusCode())
                    .isEqualTo(200);
        }
        assertThat(lastDecision(other)).contains("stored-response");
    }

    @Test
    void aStreamNamesItsStoredResponseInItsFirstEvent() throws Exception {
        TestPicker picker = picker(List.of(serving("a"), serving("a"), serving("a")), RANDOM);
        for (int i = 0; i < 10; i++) {
            GatewayStream stream = picker.post("/v1/responses", "{\"model\":\"a\",\"input\":\"hi\",\"stream\":true}");
            String home = stream.destination();
            stream.responseHeaders(200, "text/event-stream")
                    .responseBody(
                            "event: response.created\ndata: {\"response\":{\"id\":\"resp_" + i + "\"}}\n\n", false)
                    .finish();

            assertThat(picker.open()
                            .get("/v1/responses/resp_" + i, ":method", "GET")
                            .destination())
                    .isEqualTo(home);
        }
    }

    @Test
    void theModelOfAnUploadOrACompressedBodyIsReadAndRewritten() throws Exception {
        TestPicker picker = picker(List.of(serving("a"), serving("b")), RANDOM);
        var zipped = new ByteArrayOutputStream();
        try (var gzip = new GZIPOutputStream(zipped)) {
            gzip.write(ask("old", "hi").getBytes(StandardCharsets.UTF_8));
        }

        assertThat(post(
                        picker,
                        FORM.formatted("old").getBytes(StandardCharsets.UTF_8),
                        "content-type",
                        "multipart/form-data; boundary=b"))
                .isEqualTo(200);
        assertThat(picker.engines.get(1).last().text()).isEqualTo(FORM.formatted("b"));
        assertThat(post(picker, zipped.toByteArray(), "content-encoding", "gzip"))
                .isEqualTo(200);
        assertThat(picker.engines.get(1).last().text()).isEqualTo(ask("b", "hi"));
        assertThat(picker.engines.get(1).last().headers()).doesNotContainKey("Content-encoding");
        assertThat(post(picker, zipped.toByteArray(), "content-encoding", "br")).isEqualTo(415);
        assertThat(post(picker, Arrays.copyOf(zipped.toByteArray(), 20), "content-encoding", "gzip"))
                .isEqualTo(400);
        assertThat(picker.engines.get(0).seen).isEmpty();
    }

    private static int post(TestPicker picker, byte[] body, String header, String value) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + picker.server.httpPort() + COMPLETIONS))
                .header(header, value)
                .header("x-gateway-model-name-rewrite", "b")
                .POST(HttpRequest.BodyPublishers.ofByteArray(body));
        return HttpClient.newBuilder()
                .version(HttpClient.Version.HTTP_1_1)
                .build()
                .send(request.build(), HttpResponse.BodyHandlers.discarding())
                .statusCode();
    }

    @Test
    void aRetryNeverGoesToAnEngineOfAnotherModel() throws Exception {
        TestPicker picker = picker(List.of(serving("a"), serving("a"), serving("b")));
        picker.engines.get(2).answer = exchange -> MockEngine.send(exchange, 503, "{}");

        assertThat(new HttpCaller(picker.server.httpPort())
                        .post(COMPLETIONS, ask("b", "hi"))
                        .statusCode())
                .isEqualTo(503);
        assertThat(picker.engines.subList(0, 2)).allMatch(engine -> engine.seen.isEmpty());
    }
}
