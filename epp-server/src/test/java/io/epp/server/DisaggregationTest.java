package io.epp.server;

import static io.epp.server.SplitRig.longChat;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.SplitRig.Way;
import io.epp.server.http.ProxyEvent;
import io.epp.server.support.Closer;
import io.epp.sim.pod.BootstrapRooms;
import io.epp.sim.pod.KvConnector;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import java.io.IOException;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The field failures of split requests: for each way in, each connector, streamed and not. */
class DisaggregationTest {
    private static final String TRANSFER = "{\"remote_block_ids\":[[9223372036854775807]],\"new_field\":1.10}";

    @TempDir
    Path folder;

    private final Closer closer = new Closer();

    @AfterEach
    void stop() {
        closer.close();
    }

    static Stream<Arguments> setUps() {
        return Stream.of(Way.values())
                .flatMap(way -> SplitRig.CONNECTORS.stream()
                        .flatMap(connector ->
                                Stream.of(false, true).map(stream -> Arguments.of(way, connector, stream))));
    }

    private MockEngine engine() throws IOException {
        return closer.own(new MockEngine("127.0.0.1"));
    }

    private SplitRig rig(Way way, String connector, List<MockEngine> prefill, MockEngine decode, String... flags)
            throws Exception {
        return closer.own(new SplitRig(
                folder,
                way,
                connector,
                prefill.stream().map(engine -> engine.address).toList(),
                decode.address,
                flags));
    }

    @ParameterizedTest
    @MethodSource("setUps")
    void f33AbsentLimitStaysAbsentAndDecodesRefusalArrivesWhole(Way way, String connector, boolean stream)
            throws Exception {
        MockEngine prefill = engine();
        MockEngine decode = engine();
        prefill.answer = exchange -> MockEngine.send(exchange, "{\"kv_transfer_params\":" + TRANSFER + "}");
        SplitRig rig = rig(way, connector, List.of(prefill), decode);
        String body = longChat(1, "\"stream\":" + stream + ", \"seed\":18446744073709551615,\"stop\":null,");

        assertThat(rig.caller.chat(body, "authorization", "Bearer k").statusCode())
                .isEqualTo(200);

        eventually(() -> assertThat(prefill.seen).hasSize(1));
        String open = body.substring(0, body.length() - 1);
        switch (connector) {
            case "nixlv2" ->
                assertThat(decode.last().text()).isEqualTo(open + ",\"kv_transfer_params\":" + TRANSFER + "}");
            case "shared-storage" -> assertThat(decode.last().text()).isEqualTo(body);
            default ->
                assertThat(decode.last().text())
                        .isEqualTo(prefill.last().text())
                        .startsWith(open)
                        .containsPattern(
                                "\\],\"bootstrap_host\":\"127.0.0.1\",\"bootstrap_port\":8998,\"bootstrap_room\":\\d+}$");
        }
        assertThat(prefill.last().json().path("max_tokens").asInt(0)).isEqualTo(connector.equals("sglang") ? 0 : 1);
        for (MockEngine leg : List.of(prefill, decode)) {
            assertThat(leg.last().headers().getFirst("authorization")).isEqualTo("Bearer k");
            assertThat(leg.last().headers().get("x-request-id"))
                    .hasSize(1)
                    .isEqualTo(decode.last().headers().get("x-request-id"));
            assertThat(leg.last().headers().get(SplitRig.PREFILLER)).isNull();
        }

        decode.answer = exchange -> MockEngine.send(exchange, 400, "{\"error\":\"no\"}");
        HttpResponse<String> refused = rig.caller.chat(longChat(2, "\"stream\":" + stream + ","));

        assertThat(refused.statusCode()).isEqualTo(400);
        assertThat(refused.body()).isEqualTo("{\"error\":\"no\"}");
        assertThat(rig.count(ProxyEvent.SPLIT)).isEqualTo(2);
        rig.awaitIdle();
    }

    @ParameterizedTest
    @MethodSource("setUps")
    void f32WithoutAPrefillPodDecodeRunsAloneCountedOrIsRefused(Way way, String connector, boolean stream)
            throws Exception {
        MockEngine decode = engine();
        String body = longChat(1, "\"stream\":" + stream + ",");
        SplitRig rig = rig(way, connector, List.of(), decode);

        assertThat(rig.caller.chat(body).statusCode()).isEqualTo(200);
        assertThat(decode.last().text()).isEqualTo(body);
        assertThat(rig.picker.sum("epp_prefill_unavailable_total")).isOne();
        rig.close();

        String refusing = ConfigLoader.defaultText().replace("onlyWithRoles: true", "whenNoPrefill: refuse");
        HttpResponse<String> refused = rig(way, connector, List.of(), decode, "--config-text=" + refusing)
                .caller
                .chat(body);

        assertThat(refused.statusCode()).isEqualTo(503);
        assertThat(refused.body()).contains("no prefill endpoint is ready");
        assertThat(decode.seen).hasSize(1);
    }

    @ParameterizedTest
    @MethodSource("setUps")
    void f7PrefillCountsUntilTheFirstChunkSoBothPodsAreUsed(Way way, String connector, boolean stream)
            throws Exception {
        List<MockEngine> prefill = List.of(engine(), engine());
        MockEngine decode = engine();
        var prefilled = new CountDownLatch(1);
        var decoded = new CountDownLatch(1);
        for (MockEngine slow : prefill) {
            slow.answer = exchange -> {
                MockEngine.await(prefilled);
                MockEngine.send(exchange, "{\"kv_transfer_params\":{}}");
            };
        }
        decode.answer = exchange -> {
            exchange.sendResponseHeaders(200, 0);
            MockEngine.await(prefilled);
            exchange.getResponseBody().write((stream ? "data: {}\n\n" : "{").getBytes(UTF_8));
            exchange.getResponseBody().flush();
            MockEngine.await(decoded);
            exchange.close();
        };
        SplitRig rig = rig(way, connector, prefill, decode);

        var answers = IntStream.range(0, 4)
                .mapToObj(i -> rig.caller.chatLater(longChat(i, "\"stream\":" + stream + ",")))
                .toList();
        eventually(() -> assertThat(prefill).allMatch(engine -> engine.seen.size() == 2));
        assertThat(rig.picker.inFlight()).containsExactly(2, 2, 4);

        prefilled.countDown();
        eventually(() -> assertThat(rig.picker.inFlight()).containsExactly(0, 0, 4));

        decoded.countDown();
        assertThat(answers).allMatch(answer -> answer.join().statusCode() == 200);
        rig.awaitIdle();
    }

    @ParameterizedTest
    @MethodSource("setUps")
    void simulatedDecodeIsHandedThePromptAndTheClientSeesPrefillsHits(Way way, String connector, boolean stream)
            throws Exception {
        var rooms = new BootstrapRooms();
        KvConnector both = connector.equals("nixlv2") ? KvConnector.nixl() : KvConnector.sharedStorage(1 << 20);
        boolean sglang = connector.equals("sglang");
        var settings = PodSettings.builder().modelNames(List.of("m")).speed(1000);
        var prefill = closer.own(SimulatedPod.start(
                settings.connector(sglang ? rooms.prefill() : both).build()));
        var decode = closer.own(SimulatedPod.start(
                settings.connector(sglang ? rooms.decode() : both).build()));
        var rig = closer.own(new SplitRig(
                folder, way, connector, prefill.addresses(), decode.addresses().get(0)));

        HttpResponse<String> answer = rig.caller.chat(longChat(
                1,
                "\"max_tokens\":9,\"min_tokens\":5,"
                        + (stream ? "\"stream\":true,\"stream_options\":{\"include_usage\":true}," : "")));

        assertThat(answer.body()).contains("\"completion_tokens\":9").doesNotContain(SimulatedPod.WRONG_WORD);
        assertThat(answer.body().contains("\"cached_tokens\":0,")).isEqualTo(!sglang);
        eventually(() -> {
            assertThat(decode.stats().get(0).cachedTokens()).isGreaterThan(3900);
            assertThat(prefill.stats().get(0).generatedTokens()).isOne();
        });
    }
}
