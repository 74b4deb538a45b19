package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.cli.ServerOptions;
import io.epp.server.process.PickerServer;
import io.epp.testing.ApiServer;
import io.epp.testing.CapturedLog;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StockChartsTest {
    private static final String POOL = "--pool-name p --pool-namespace NS ";
    private static final String V1 = POOL + "--pool-group inference.networking.k8s.io ";
    private static final String SELECTOR = "--endpoint-selector app=vllm --endpoint-target-ports PORT ";
    private static final String FILE = "--zap-encoder json --config-file CONFIG ";
    private static final String CAMEL =
            "-poolName p -poolNamespace NS -v 3 -grpcPort 9002 -grpcHealthPort 9003 -metricsPort 9090 ";
    private static final String NO_AUTH = "--metrics-endpoint-auth=false";

    private static String[] words(String line) {
        return line.replace("''", "").split(" ", -1);
    }

    /** The argument lists of the Go pickers' charts, from 0.3 to llm-d-router's, and of their conformance suite. */
    @ParameterizedTest
    @ValueSource(
            strings = {
                CAMEL + "-refreshMetricsInterval 50ms",
                CAMEL
                        + "-totalQueuedRequestsMetric nv_trt_llm_request_metrics{request_type=waiting} -loraInfoMetric ''",
                CAMEL
                        + "--v 3 -configFile CONFIG --enablePprof=true --modelServerMetricsPath=/metrics --modelServerMetricsScheme=http"
                        + " --modelServerMetricsHttpsInsecureSkipVerify=true",
                POOL + "--pool-group inference.networking.x-k8s.io " + FILE + "--ha-enable-leader-election --v 1",
                V1 + FILE + "--v 1 --tracing false " + NO_AUTH,
                V1 + FILE
                        + "--total-queued-requests-metric nv_trt_llm_request_metrics{request_type=waiting} --lora-info-metric '' --v 1 --tracing=false",
                V1 + "--total-queued-requests-metric=\"sglang:num_queue_reqs\" --lora-info-metric=\"\" " + FILE
                        + "--v 1 --tracing=false",
                SELECTOR + FILE + "--ha-enable-leader-election --v 1 --tracing=false " + NO_AUTH,
                V1 + FILE + "--grpc-health-port 9003 --drain-timeout=1m30s --tracing=false " + NO_AUTH
                        + " --secure-serving=false",
                POOL + "--v 4 --zap-encoder json --grpc-port 9002 --grpc-health-port 9003 --config-file CONFIG"
            })
    void everyChartsArgumentsStartAServerThatFindsItsPod(String line, @TempDir Path folder) throws Exception {
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        Path config = Files.writeString(folder.resolve("config.yaml"), ConfigLoader.shippedText("go-default.yaml"));
        boolean experimental = line.contains("poolName") || line.contains("x-k8s.io");
        try (var engine = new MockEngine("127.0.0.1")) {
            String port = "" + engine.address.port();
            api.apply(namespace, (experimental ? """
                    apiVersion: inference.networking.x-k8s.io/v1alpha2
                    kind: InferencePool
                    metadata: {name: p}
                    spec: {selector: {app: vllm}, targetPortNumber: PORT, extensionRef: {name: epp}}
                    """ : """
                    apiVersion: inference.networking.k8s.io/v1
                    kind: InferencePool
                    metadata: {name: p}
                    spec:
                      selector: {matchLabels: {app: vllm}}
                      targetPorts: [{number: PORT}]
                      endpointPickerRef: {name: epp, port: {number: 9002}}
                    """).replace("PORT", port));
            api.startPod(namespace, "pod", "127.0.0.1", Map.of("app", "vllm"));
            List<String> flags = new ArrayList<>(List.of(
                    words(line.replace("NS", namespace).replace("PORT", port).replace("CONFIG", config.toString()))));
            flags.add("--kubeconfig=" + api.adminKubeconfig());
            ServerOptions options = ServerOptions.of(
                    Map.of("NAMESPACE", namespace, "POD_NAME", "p-epp-5d4f-x2x9z"),
                    Jar.onLoopback(flags).toArray(String[]::new));

            try (var server = new PickerServer(options.settings(), System::nanoTime, new SplittableRandom(1))) {
                eventually(() -> assertThat(TestPicker.health(server.healthPort(), "readiness"))
                        .isEqualTo(ServingStatus.SERVING));
                assertThat(server.datastore().snapshot().endpoints())
                        .singleElement()
                        .asString()
                        .contains("pod-rank-0");
            }
        }
    }

    @Test
    void flagsThatHaveNoEffectOutsideKubernetesAreLogged() throws Exception {
        try (var log = new CapturedLog()) {
            new TestPicker(1, "--ha-enable-leader-election", "--tracing").close();
            assertThat(log.warnings())
                    .filteredOn(line -> line.contains("has no effect"))
                    .hasSize(2);
        }
    }
}
