package io.epp.server;

import static io.epp.server.SplitRig.longChat;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpExchange;
import io.epp.datastore.Address;
import io.epp.server.SplitRig.Way;
import io.epp.server.http.ProxyEvent;
import io.epp.server.support.Closer;
import io.epp.testing.RealParts;
import java.io.IOException;
import java.net.Socket;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** What happens when one leg of a split request goes wrong. */
class LegFailuresTest {
    /** It has no scorer, so a second pick may go to any endpoint of the role. */
    private static final String PREFILL_FIRST =
            "--config-text={apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, plugins: [{type: decode-filter},"
                    + " {type: prefill-filter}, {type: max-score-picker}, {type: disagg-profile-handler, parameters: {stageOrder: prefill-first}}],"
                    + " schedulingProfiles: [{name: decode, plugins: [{pluginRef: decode-filter}, {pluginRef: max-score-picker}]},"
                    + " {name: prefill, plugins: [{pluginRef: prefill-filter}, {pluginRef: max-score-picker}]}]}";

    private static final String BODY = longChat(1, "");

    @TempDir
    Path folder;

    private final Closer closer = new Closer();
    private MockEngine prefill;
    private MockEngine decode;

    @BeforeEach
    void startEngines() throws IOException {
        prefill = closer.own(new MockEngine("127.0.0.1"));
        decode = closer.own(new MockEngine("127.0.0.1"));
    }

    @AfterEach
    void stop() {
        closer.close();
    }

    private SplitRig rig(Way way, String connector) throws Exception {
        return closer.own(new SplitRig(folder, way, connector, List.of(prefill.address), decode.address));
    }

    /** Writes until the proxy hangs up. */
    private static CountDownLatch answerUntilCancelled(MockEngine engine, int status) {
        var cancelled = new CountDownLatch(1);
        engine.answer = exchange -> {
            try {
                exchange.sendResponseHeaders(status, 0);
                while (!Thread.currentThread().isInterrupted()) {
                    exchange.getResponseBody().write(' ');
                    exchange.getResponseBody().flush();
                    LockSupport.parkNanos(5_000_000);
                }
            } catch (IOException hungUp) {
                cancelled.countDown();
            }
        };
        return cancelled;
    }

    private void holdDecodeAfterItsStatus() {
        decode.answer = exchange -> {
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().flush();
            MockEngine.await(new CountDownLatch(1));
        };
    }

    @ParameterizedTest
    @EnumSource
    void prefillsRefusalIsRelayedAndDecodeIsNotAsked(Way way) throws Exception {
        prefill.answer = exchange -> MockEngine.send(exchange, 422, "too long");
        SplitRig rig = rig(way, "nixlv2");

        HttpResponse<String> answer = rig.caller.chat(BODY);

        assertThat(answer.statusCode() + answer.body()).isEqualTo("422too long");
        assertThat(decode.seen).isEmpty();
        rig.awaitIdle();
    }

    @ParameterizedTest
    @ValueSource(ints = {500, 307, 0})
    void failedPrefillLeavesDecodeAloneWithTheOriginal(int status) throws Exception {
        prefill.answer = exchange -> {
            exchange.getResponseHeaders().set("location", "http://" + prefill.address + "/elsewhere");
            if (status > 0) {
                MockEngine.send(exchange, status, "no");
            }
            exchange.close();
        };
        SplitRig rig = rig(Way.FRONT, "nixlv2");

        assertThat(rig.caller.chat(BODY).statusCode()).isEqualTo(200);
        assertThat(decode.last().text()).isEqualTo(BODY);
        assertThat(prefill.seen).hasSize(1);
        assertThat(rig.count(ProxyEvent.PREFILL_FAILED)).isOne();
    }

    @ParameterizedTest
    @EnumSource
    void unreachablePrefillLeavesDecodeAlone(Way way) throws Exception {
        prefill.close();
        SplitRig rig = rig(way, "shared-storage");

        assertThat(rig.caller.chat(BODY).statusCode()).isEqualTo(200);
        assertThat(decode.last().text()).isEqualTo(BODY);
        assertThat(rig.count(ProxyEvent.UNREACHABLE)).isOne();
        rig.awaitIdle();
    }

    @Test
    void frontTriesOtherDecodersWithoutPrefillingAgain() throws Exception {
        prefill.answer = exchange -> MockEngine.send(exchange, "{\"kv_transfer_params\":{\"id\":1}}");
        Path pool = Files.writeString(
                folder.resolve("three.yaml"),
                "endpoints: [{address: 127.0.0.1, port: %d, labels: {llm-d.ai/role: prefill}}, {address: 127.0.0.1, port: %d}, {address: 127.0.0.1, port: %d}]"
                        .formatted(prefill.address.port(), RealParts.freePort(), decode.address.port()));
        var picker = closer.own(new TestPicker(0, "--http-port=0", "--endpoints-file=" + pool));

        assertThat(new HttpCaller(picker.server.httpPort()).chat(BODY).statusCode())
                .isEqualTo(200);

        assertThat(picker.sum("epp_proxy_events_total", "unreachable")).isOne();
        assertThat(prefill.seen).hasSize(1);
        assertThat(decode.last().text()).endsWith("{\"id\":1}}");
    }

    @Test
    void retryOfDecodeCountsNoPrefillEndpointButTheOneThatRan() throws Exception {
        MockEngine idle = closer.own(new MockEngine("127.0.0.1"));
        prefill.answer = exchange -> MockEngine.send(exchange, "{\"kv_transfer_params\":{\"id\":1}}");
        idle.answer = prefill.answer;
        String role = "{address: 127.0.0.1, port: %d, labels: {llm-d.ai/role: prefill}}, ";
        Path pool = Files.writeString(
                folder.resolve("four.yaml"),
                ("endpoints: [" + role + role + "{address: 127.0.0.1, port: %d}, {address: 127.0.0.1, port: %d}]")
                        .formatted(
                                prefill.address.port(),
                                idle.address.port(),
                                RealParts.freePort(),
                                decode.address.port()));
        var picker = closer.own(new TestPicker(0, "--http-port=0", "--endpoints-file=" + pool, PREFILL_FIRST));
        var front = new HttpCaller(picker.server.httpPort());

        for (int i = 0; i < 100 && picker.sum("epp_proxy_events_total", "unreachable") == 0; i++) {
            int before = idle.seen.size();
            var answer = front.chat(BODY);
            Address ran = idle.seen.size() > before ? idle.address : prefill.address;
            assertThat(answer.headers().firstValue("x-epp-prefill-endpoint")).hasValue(ran.toString());
        }

        assertThat(picker.sum("epp_proxy_events_total", "unreachable")).isOne();
        JsonNode endpoints = JsonMapper.shared()
                .readTree(new HttpCaller(picker.server.metricsPort())
                        .get("/debug/endpoints")
                        .body());
        assertThat(endpoints.at("/endpoints/0/requests").asInt()).isEqualTo(prefill.seen.size());
        assertThat(endpoints.at("/endpoints/1/requests").asInt()).isEqualTo(idle.seen.size());
        picker.awaitIdle();
    }

    /** The pool has the prefill engine, a decode endpoint that is down, and the others. */
    private TestPicker pickerWithDeadDecode(String prefillRole, String others) throws Exception {
        Path pool = Files.writeString(
                folder.resolve("dead.yaml"),
                "endpoints: [{address: 127.0.0.1, port: %d, labels: {llm-d.ai/role: %s}}, {address: 127.0.0.1, port: %d, labels: {llm-d.ai/role: decode}}%s]"
                        .formatted(prefill.address.port(), prefillRole, RealParts.freePort(), others));
        return closer.own(new TestPicker(0, "--http-port=0", "--endpoints-file=" + pool, PREFILL_FIRST));
    }

    @Test
    void retryOnTheEndpointThatPrefilledRunsWholeAndIsCountedOnce() throws Exception {
        prefill.answer = exchange -> MockEngine.send(exchange, "{\"kv_transfer_params\":{\"id\":1}}");
        TestPicker picker = pickerWithDeadDecode("both", "");
        var front = new HttpCaller(picker.server.httpPort());

        for (int i = 0; i < 100 && picker.sum("epp_proxy_events_total", "unreachable") == 0; i++) {
            var answer = front.chat(BODY);
            assertThat(answer.statusCode()).isEqualTo(200);
            assertThat(answer.headers().firstValue("x-epp-prefill-endpoint")).isEmpty();
        }

        assertThat(picker.sum("epp_proxy_events_total", "unreachable")).isOne();
        assertThat(new String(prefill.seen.get(prefill.seen.size() - 1).body(), StandardCharsets.UTF_8))
                .doesNotContain("kv_transfer_params");
        picker.awaitIdle();
    }

    @Test
    void retryOfDecodeAfterAFailedPrefillRunsTheStageThatItCounts() throws Exception {
        prefill.answer = exchange -> {
            exchange.sendResponseHeaders(500, -1);
            exchange.close();
        };
        TestPicker picker =
                pickerWithDeadDecode("prefill", ", {address: 127.0.0.1, port: %d}".formatted(decode.address.port()));
        var front = new HttpCaller(picker.server.httpPort());

        for (int i = 0; i < 100 && picker.sum("epp_proxy_events_total", "unreachable") == 0; i++) {
            assertThat(front.chat(BODY).statusCode()).isEqualTo(200);
        }

        assertThat(picker.sum("epp_proxy_events_total", "unreachable")).isOne();
        assertThat(prefill.seen).hasSize(decode.seen.size() + 1);
        picker.awaitIdle();
    }

    @Test
    void prefillWithoutJsonOrParametersIsCountedAndDecodeRunsAlone() throws Exception {
        SplitRig rig = rig(Way.FRONT, "nixlv2");
        prefill.answer = exchange -> MockEngine.send(exchange, "<html>");
        assertThat(rig.caller.chat(BODY).statusCode()).isEqualTo(200);
        assertThat(rig.count(ProxyEvent.PREFILL_FAILED)).isOne();

        prefill.answer = exchange -> MockEngine.send(exchange, "{\"kv_transfer_params\":null}");
        assertThat(rig.caller.chat(longChat(2, "")).statusCode()).isEqualTo(200);
        assertThat(decode.last().text()).isEqualTo(longChat(2, ""));
        assertThat(rig.picker.sum("epp_proxy_events_total", "no_transfer")).isOne();
    }

    @ParameterizedTest
    @EnumSource
    void sglangPrefillFailureIsReportedThoughDecodeHasSaid200(Way way) throws Exception {
        holdDecodeAfterItsStatus();
        prefill.answer = exchange -> {
            while (decode.seen.isEmpty()) {
                LockSupport.parkNanos(1_000_000);
            }
            MockEngine.send(exchange, 500, "out of memory");
        };
        SplitRig rig = rig(way, "sglang");

        HttpResponse<String> answer = rig.caller.chat(BODY);

        assertThat(answer.statusCode() + answer.body()).isEqualTo("500out of memory");
        rig.awaitIdle();
    }

    @Test
    void sglangPrefillThatIsUnreachableIs502AtTheSidecar() throws Exception {
        holdDecodeAfterItsStatus();
        prefill.close();

        assertThat(rig(Way.ENVOY_AND_SIDECAR, "sglang").caller.chat(BODY).statusCode())
                .isEqualTo(502);
    }

    @Test
    void sglangPrefillOutlivesANormalEndButNotARefusal() throws Exception {
        var finished = new CountDownLatch(1);
        var answered = new CountDownLatch(1);
        prefill.answer = exchange -> {
            MockEngine.await(answered);
            // More than any socket's buffer, so it can only end if the proxy reads it.
            MockEngine.send(exchange, " ".repeat(20 << 20));
            finished.countDown();
        };
        SplitRig rig = rig(Way.FRONT, "sglang");
        assertThat(rig.caller.chat(BODY).statusCode()).isEqualTo(200);
        answered.countDown();
        finished.await();

        CountDownLatch cancelled = answerUntilCancelled(prefill, 200);
        decode.answer = exchange -> {
            while (prefill.seen.size() < 2) {
                LockSupport.parkNanos(1_000_000);
            }
            MockEngine.send(exchange, 400, "no");
        };
        assertThat(rig.caller.chat(longChat(2, "")).statusCode()).isEqualTo(400);
        assertThat(cancelled.await(20, TimeUnit.SECONDS)).isTrue();
    }

    @ParameterizedTest
    @EnumSource
    void decodeThatRefusesTheConnectionIs503AndOneThatBreaksOffIs502(Way way) throws Exception {
        SplitRig rig = rig(way, "shared-storage");
        decode.answer = HttpExchange::close;
        assertThat(rig.caller.chat(BODY).statusCode()).isEqualTo(502);

        decode.close();
        HttpResponse<String> answer = rig.caller.chat(longChat(2, ""));

        assertThat(answer.statusCode()).isEqualTo(503);
        assertThat(answer.body()).contains("cannot connect to the engine at " + decode.address);
        rig.awaitIdle();
    }

    @ParameterizedTest
    @CsvSource({"FRONT,nixlv2", "FRONT,sglang", "ENVOY_AND_SIDECAR,nixlv2", "ENVOY_AND_SIDECAR,sglang"})
    void clientThatLeavesCancelsEveryRunningLeg(Way way, String connector) throws Exception {
        CountDownLatch prefillCancelled = answerUntilCancelled(prefill, 200);
        CountDownLatch decodeCancelled = answerUntilCancelled(decode, 200);
        int decodeLegs = connector.equals("sglang") ? 1 : 0;
        SplitRig rig = rig(way, connector);

        try (Socket client = rig.caller.raw(HttpCaller.rawChat(BODY, ""))) {
            eventually(() ->
                    assertThat(List.of(prefill.seen.size(), decode.seen.size())).containsExactly(1, decodeLegs));
        }

        eventually(() -> assertThat(prefillCancelled.getCount()).isZero());
        eventually(() -> assertThat(decodeCancelled.getCount()).isEqualTo(1 - decodeLegs));
        rig.awaitIdle();
    }

    @ParameterizedTest
    @EnumSource
    void clientsOwnPeersAndRoutingHeadersReachNoEngine(Way way) throws Exception {
        SplitRig rig = rig(way, "nixlv2");

        rig.caller.chat(
                "{\"kv_transfer_params\":{\"remote_host\":\"x\"},\"model\":\"m\",\"bootstrap\\u005fhost\":\"x\"}",
                SplitRig.PREFILLER,
                prefill.address.toString(),
                "x-data-parallel-rank",
                "3");

        assertThat(prefill.seen).isEmpty();
        assertThat(decode.last().text()).isEqualTo("{\"model\":\"m\"}");
        assertThat(decode.last().headers().get("x-data-parallel-rank")).isNull();
    }
}
