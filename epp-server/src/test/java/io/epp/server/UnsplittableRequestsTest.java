package io.epp.server;

import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.server.SplitRig.Way;
import io.epp.server.http.ProxyEvent;
import io.epp.server.process.SidecarServer;
import io.epp.server.support.Closer;
import io.epp.sim.pod.KvConnector;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.testing.RealParts;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.Socket;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Requests that one hand-over cannot carry, on engines that answer them as wrongly as vLLM does. */
class UnsplittableRequestsTest {
    private static final String LONG = "\"" + "first words ".repeat(1000) + "\"";
    private static final String LONGER = "\"" + "other words ".repeat(2000) + "\"";

    @TempDir
    Path folder;

    private final Closer closer = new Closer();
    private final KvConnector nixl = KvConnector.nixl();

    @AfterEach
    void stop() {
        closer.close();
    }

    private Address pod() throws IOException {
        return closer.own(SimulatedPod.start(PodSettings.builder()
                        .modelNames(List.of("m"))
                        .speed(1000)
                        .connector(nixl)
                        .build()))
                .addresses()
                .get(0);
    }

    private static String completion(String prompt, String more) {
        return "{\"model\":\"m\",\"max_tokens\":2," + more + "\"prompt\":" + prompt + "}";
    }

    private static void assertAnsweredRightly(HttpResponse<String> answer, int choices) {
        assertThat(answer.statusCode()).isEqualTo(200);
        assertThat(answer.body()).doesNotContain(SimulatedPod.WRONG_WORD);
        assertThat(JsonMapper.shared().readTree(answer.body()).get("choices")).hasSize(choices);
    }

    @ParameterizedTest
    @EnumSource
    void runOnDecodeAloneAndAreCountedWithTheReason(Way way) throws Exception {
        SplitRig rig = closer.own(new SplitRig(folder, way, "nixlv2", List.of(pod()), pod()));

        assertAnsweredRightly(rig.caller.post(COMPLETIONS, completion("[" + LONG + "," + LONGER + "]", "")), 2);
        assertAnsweredRightly(rig.caller.chat(SplitRig.longChat(1, "\"n\":3,")), 3);
        assertAnsweredRightly(rig.caller.post(COMPLETIONS, completion("[\"short\",\"too\"]", "")), 2);
        assertThat(rig.count(ProxyEvent.SPLIT)).isZero();
        assertThat(nixl.heldSequences()).isZero();
        assertThat(rig.picker.sum("epp_split_skipped_total", "batch")).isOne();
        assertThat(rig.picker.sum("epp_split_skipped_total", "several_sequences"))
                .isOne();

        assertAnsweredRightly(rig.caller.chat(SplitRig.longChat(2, "\"n\":1,")), 1);
        assertThat(rig.count(ProxyEvent.SPLIT)).isOne();
        rig.awaitIdle();
    }

    @ParameterizedTest
    @ValueSource(strings = {"x-prefiller-host-port", "x-llm-d-prefiller-host-port"})
    void sidecarGuardsRequestsOfOtherPickers(String header) throws Exception {
        Address prefill = pod();
        int metrics = RealParts.freePort();
        SidecarServer sidecar = closer.own(
                SplitRig.sidecar(folder, List.of(prefill), "--vllm-port=" + pod().port(), "--metrics-port=" + metrics));
        var caller = new HttpCaller(sidecar.ports().get(0));
        String batch = completion("[" + LONG + "," + LONGER + "]", "");

        assertAnsweredRightly(caller.post(COMPLETIONS, batch, header, prefill.toString()), 2);
        caller.post("/v1/%63ompletions", batch, header, prefill.toString());

        assertThat(TestPicker.metricsPage(metrics)).contains("epp_split_skipped_total{reason=\"batch\"} 2.0");
        assertThat(sidecar.proxy().events().of(ProxyEvent.SPLIT)).isZero();
    }

    @ParameterizedTest
    @EnumSource
    void sglangGetsARoomForEachPromptAndNoRequestThatWouldHang(Way way) throws Exception {
        List<MockEngine> engines = TestPicker.engines(2);
        engines.forEach(engine -> closer.own(engine).metrics = "sglang:num_queue_reqs 0\n");
        MockEngine prefill = engines.get(0);
        MockEngine decode = engines.get(1);
        SplitRig rig = closer.own(new SplitRig(folder, way, "sglang", List.of(prefill.address), decode.address));
        rig.picker.awaitScrapes();

        HttpResponse<String> refused = rig.caller.chat(SplitRig.longChat(1, "\"n\":3,"));
        assertThat(refused.statusCode()).isEqualTo(400);
        assertThat(refused.body()).contains("several sequences");
        assertThat(decode.seen).isEmpty();

        rig.caller.post(COMPLETIONS, completion("[" + LONG + "," + LONGER + "]", ""));
        eventually(() -> assertThat(prefill.seen).hasSize(1));
        JsonNode sent = decode.last().json();
        assertThat(prefill.last().json()).isEqualTo(sent);
        assertThat(sent.get("bootstrap_host").toString()).isEqualTo("[\"127.0.0.1\",\"127.0.0.1\"]");
        assertThat(sent.get("bootstrap_room").valueStream().map(JsonNode::longValue))
                .hasSize(2)
                .doesNotHaveDuplicates();
    }

    @Test
    void sglangsDecodeIsStoppedIfPrefillFailsAfterAKeepAlive() throws Exception {
        MockEngine prefill = closer.own(new MockEngine("127.0.0.1"));
        MockEngine decode = closer.own(new MockEngine("127.0.0.1"));
        var keptAlive = new CountDownLatch(1);
        decode.answer = exchange -> {
            exchange.getResponseHeaders().set("content-type", "text/event-stream");
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write(": keep-alive\n\n".getBytes(UTF_8));
            exchange.getResponseBody().flush();
            MockEngine.await(new CountDownLatch(1));
        };
        prefill.answer = exchange -> {
            MockEngine.await(keptAlive);
            MockEngine.send(exchange, 500, "{}");
        };
        SplitRig rig = closer.own(new SplitRig(folder, Way.FRONT, "sglang", List.of(prefill.address), decode.address));

        try (Socket client = rig.caller.raw(HttpCaller.rawChat(SplitRig.longChat(1, ""), ""))) {
            var lines = new BufferedReader(new InputStreamReader(client.getInputStream(), UTF_8));
            assertThat(lines.lines().anyMatch(": keep-alive"::equals)).isTrue();
            keptAlive.countDown();
            assertThat(lines.lines()).as("the stream is cut, not ended").doesNotContain("0");
        }
        rig.awaitIdle();
    }
}
