package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.kubernetes.KubernetesDiscovery;
import io.epp.datastore.kubernetes.PoolSource;
import io.epp.server.cli.SidecarCommand;
import io.epp.server.pool.ClusterSettings;
import io.epp.server.process.SidecarServer;
import io.epp.server.support.Closer;
import io.epp.sim.pod.Fault;
import io.epp.sim.pod.SimulatedPod;
import io.epp.testing.ApiServer;
import io.epp.testing.RealParts;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import tools.jackson.databind.JsonNode;

/** What each of llm-d's guides is for, through the picker, the sidecar and real Envoy. */
class DropInTest {
    private static final String ENCODE = """
    --config-text={apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, plugins: [{type: encode-filter}, {type: prefill-filter}, {type: decode-filter},
      {type: max-score-picker, name: two, parameters: {maxNumOfEndpoints: 2}}, {type: always-disagg-multimodal-decider}, {type: always-disagg-pd-decider},
      {type: disagg-profile-handler, parameters: {deciders: {encode: always-disagg-multimodal-decider, prefill: always-disagg-pd-decider}}}],
     schedulingProfiles: [{name: encode, plugins: [{pluginRef: encode-filter}, {pluginRef: two}]}, {name: prefill, plugins: [{pluginRef: prefill-filter}]}, {name: decode, plugins: [{pluginRef: decode-filter}]}]}
    """;

    @TempDir
    Path folder;

    private final Closer closer = new Closer();

    @AfterEach
    void stop() {
        closer.close();
    }

    private SimulatedPod pod() throws IOException {
        return closer.own(SimulatedPod.start(PublishingPool.pod(1, null).build()));
    }

    private String poolFlag(List<Address> addresses, String... roles) throws IOException {
        String entries = IntStream.range(0, roles.length)
                .mapToObj(i -> "{name: %s%d, address: 127.0.0.1, port: %d, labels: {llm-d.ai/role: %1$s}}"
                        .formatted(roles[i], i, addresses.get(i).port()))
                .collect(Collectors.joining(","));
        return "--endpoints-file=" + Files.writeString(folder.resolve("pool.yaml"), "endpoints: [" + entries + "]");
    }

    private static String chatShowing(String... images) {
        return Stream.of(images)
                .map(image -> "{\"type\":\"image_url\",\"image_url\":{\"url\":\"https://example.com/" + image + "\"}},")
                .collect(Collectors.joining(
                        "",
                        "{\"model\":\"m\",\"max_tokens\":3,\"messages\":[{\"role\":\"user\",\"content\":[",
                        "{\"type\":\"text\",\"text\":\"Compare\"}]}]}"));
    }

    @ParameterizedTest
    @EnumSource
    void eachImageIsEncodedOnceAndAnEncodersFailureIsA502(SplitRig.Way way) throws Exception {
        List<SimulatedPod> pods = List.of(pod(), pod(), pod(), pod());
        pods.subList(0, 2).forEach(SimulatedPod::actAsEncoder);
        List<Address> addresses =
                new ArrayList<>(pods.stream().map(pod -> pod.addresses().get(0)).toList());
        int metricsPort = RealParts.freePort();
        if (way == SplitRig.Way.ENVOY_AND_SIDECAR) {
            SidecarServer sidecar = closer.own(SplitRig.sidecar(
                    folder,
                    addresses,
                    "--ec-connector=ec-nixl",
                    "--metrics-port=" + metricsPort,
                    "--model-server-port=" + addresses.get(3).port()));
            addresses.set(3, new Address("127.0.0.1", sidecar.ports().get(0)));
        }
        var picker = closer.own(new TestPicker(
                0,
                poolFlag(addresses, "encode", "encode", "prefill", "decode"),
                ENCODE,
                "--secure-serving",
                "--http-port=0",
                "--ec-connector=ec-nixl"));
        var caller = new HttpCaller(
                way == SplitRig.Way.FRONT
                        ? picker.server.httpPort()
                        : closer.own(new Envoy(picker.server.grpcPort(), config -> config))
                                .uri("/")
                                .getPort());

        assertThat(caller.chat(chatShowing("a", "b", "a", "c")).statusCode()).isEqualTo(200);
        assertThat(caller.chat(chatShowing()).statusCode()).isEqualTo(200);
        assertThat(pods.subList(0, 2)).extracting(SimulatedPod::encodedMedia).containsExactlyInAnyOrder(1L, 2L);
        assertThat(pods.subList(2, 4)).extracting(SimulatedPod::encodedMedia).containsOnly(0L);
        picker.awaitIdle();
        assertThat(picker.sum("llm_d_epp_disagg_decision_total", "encode-prefill-decode"))
                .isOne();

        pods.get(0).setFault(Fault.SERVER_ERROR);
        assertThat(caller.chat(chatShowing("d", "e")).statusCode()).isEqualTo(502);
        picker.awaitIdle();
        assertThat(picker.sum("epp_engine_outcomes_total", "server_error")).isOne();
        assertThat(picker.sum("epp_engine_outcomes_total", "broken_off")).isZero();
        if (way == SplitRig.Way.ENVOY_AND_SIDECAR) {
            assertThat(TestPicker.metricsPage(metricsPort))
                    .contains(
                            "llm_d_disagg_sidecar_request_errors_total{stage=\"encode\"} 1",
                            "disagg_type=\"encode-prefill-decode\"} 2");
        }
    }

    @Test
    void theLegThatComputesThePromptPullsItFromThePeerThatThePickerNames() throws Exception {
        List<MockEngine> engines = TestPicker.engines(3);
        engines.forEach(closer::own);
        String prefill = engines.get(0).address.toString();
        String peer = engines.get(1).address.toString();
        var caller = new HttpCaller(closer.own(SplitRig.sidecar(
                        folder,
                        List.of(engines.get(0).address, engines.get(1).address),
                        "--kv-connector=offloading",
                        "--model-server-port=" + engines.get(2).address.port()))
                .ports()
                .get(0));

        caller.chat(
                GatewayStream.chat("Hello"), SplitRig.PREFILLER, prefill, "x-llm-d-kv-cache-source-host-port", peer);
        JsonNode asked = engines.get(0).last().json().get("kv_transfer_params");
        JsonNode told = engines.get(2).last().json().get("kv_transfer_params");
        assertThat(asked.at("/remote_kv_source/remote_port").asInt()).isEqualTo(7777);
        assertThat(told.at("/remote_prefiller/kv_request_id").asString())
                .isNotEmpty()
                .isEqualTo(asked.at("/remote_decoder/kv_request_id").asString());
        assertThat(told.has("remote_kv_source")).isFalse();

        caller.chat(GatewayStream.chat("Hello"), "x-kv-cache-source-host-port", peer);
        assertThat(engines.get(2)
                        .last()
                        .json()
                        .at("/kv_transfer_params/remote_kv_source/remote_host")
                        .asString())
                .isEqualTo("127.0.0.1");
        caller.chat(GatewayStream.chat("Hello"), "x-kv-cache-source-host-port", "127.0.0.1:1");
        assertThat(engines.get(2).last().text()).isEqualTo(GatewayStream.chat("Hello"));
    }

    @Test
    void aBusyGpuIsAvoidedUntilItsExporterFails() throws Exception {
        List<MockEngine> engines = List.of(new MockEngine("127.0.0.1"), new MockEngine("127.0.0.1"));
        MockEngine exporter = closer.own(new MockEngine("127.0.0.1"));
        String sample = "DCGM_FI_DEV_GPU_UTIL{gpu=\"%d\",pod=\"%s\"} %d\n";
        exporter.metrics = sample.formatted(0, engines.get(0).address, 10)
                + sample.formatted(1, engines.get(0).address, 95)
                + sample.formatted(2, engines.get(1).address, 90);
        var picker = closer.own(
                new TestPicker(
                        engines,
                        TestPicker.config(
                                "{type: dcgm-data-source, parameters: {interval: 10ms, port: " + exporter.address.port()
                                        + "}}, {type: dcgm-extractor}, {type: random-picker},"
                                        + "{type: endpoint-attribute-filter, parameters: {attribute: GPUUtilization/dcgm-extractor, algorithm: {type: threshold, threshold: {operator: LessThanOrEqual, value: 0.9}}}}")));
        Callable<Set<Integer>> ranks = () -> {
            Set<Integer> picked = new HashSet<>();
            for (int i = 0; i < 30; i++) {
                picked.add(picker.serve(GatewayStream.CHAT, GatewayStream.chat("Hello")));
            }
            return picked;
        };

        eventually(() -> assertThat(ranks.call()).containsOnly(1));
        exporter.close();
        eventually(() -> assertThat(ranks.call()).containsOnly(0, 1));
    }

    @Test
    void aDrainingPodsOpenRequestsStayInTheSeriesAndTheWaitIsInAHeader() throws Exception {
        List<Address> addresses = List.of(pod().addresses().get(0));
        var picker = closer.own(new TestPicker(0, poolFlag(addresses, "decode"), "--feature-gates=flowControl"));
        GatewayStream open = picker.post(GatewayStream.COMPLETIONS, GatewayStream.completion("word".repeat(1000)));
        open.destination();
        open.returnedBody();

        poolFlag(addresses);
        eventually(() -> assertThat(picker.endpoints()).isEmpty());
        assertThat(picker.sum("llm_d_epp_inflight_requests", "decode0")).isOne();
        assertThat(picker.sum("llm_d_epp_inflight_tokens", "decode0", "producer_name=\"inflight-load-producer\""))
                .isEqualTo(1000);
        assertThat(open.responseHeaders(200, "application/json").finish().toString())
                .contains("x-llm-d-flow-queue-duration-ms");
        eventually(() -> assertThat(picker.metricsPage()).doesNotContain("decode0"));
    }

    @Test
    void anObjectiveAppliesByAnyOfItsReferencesOrByThePoolsLabels() throws Exception {
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        api.apply(namespace, FleetIT.poolText("chat", 8000, 9002));
        String objective =
                "apiVersion: llm-d.ai/v1\nkind: InferenceObjective\nmetadata: {name: %s}\nspec: {priority: 5, %s}";
        api.apply(namespace, objective.formatted("listed", "poolRefs: [{name: other}, {name: chat}]"));
        api.apply(namespace, objective.formatted("elsewhere", "poolRefs: [{name: other}]"));
        api.apply(
                namespace,
                objective.formatted(
                        "selected", "poolSelector: {matchExpressions: [{key: fleet, operator: In, values: [ours]}]}"));
        try (var discovery = KubernetesDiscovery.start(
                api.admin(), new PoolSource.Pool(namespace, ClusterSettings.DEFAULT_GROUP, "chat"), new Datastore())) {
            Supplier<Stream<String>> inForce =
                    () -> Stream.of("listed", "elsewhere", "selected").filter(discovery.rules()::hasObjective);

            eventually(() -> assertThat(inForce.get()).containsExactly("listed", "selected"));
            api.apply(namespace, FleetIT.poolText("chat", 8000, 9002).replace("ours", "theirs"));
            eventually(() -> assertThat(inForce.get()).containsExactly("listed"));
        }
    }

    @Test
    void theStockSidecarPatchFindsItsPoolOrNamesTheFlag() throws Exception {
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        List<MockEngine> engines = TestPicker.engines(2);
        engines.forEach(closer::own);
        api.startPod(namespace, "decode-0", "127.0.0.1", Map.of("pool", "chat"));
        Callable<SidecarServer> start = () -> closer.own(new SidecarServer(
                SidecarCommand.of(
                                Map.of("HOSTNAME", "decode-0", "POD_NAMESPACE", namespace),
                                "--port=0",
                                "--vllm-port=" + engines.get(1).address.port(),
                                "--kv-connector=nixlv2",
                                "--zap-log-level=1",
                                "--secure-serving=false",
                                "--bind-address=127.0.0.1",
                                "--kubeconfig=" + api.adminKubeconfig())
                        .settings(),
                Clock.SYSTEM));
        assertThatThrownBy(start::call)
                .hasMessageContaining("no InferencePool selects it")
                .hasMessageContaining("--inference-pool");

        api.apply(namespace, FleetIT.poolText("chat", engines.get(0).address.port(), 9002));
        var caller = new HttpCaller(start.call().ports().get(0));
        eventually(() -> assertThat(caller.chat(
                                GatewayStream.chat("Hello"),
                                SplitRig.PREFILLER,
                                engines.get(0).address.toString())
                        .statusCode())
                .isEqualTo(200));
        assertThat(caller.chat(GatewayStream.chat("Hello"), SplitRig.PREFILLER, "127.0.0.1:1")
                        .statusCode())
                .isEqualTo(403);
    }
}
