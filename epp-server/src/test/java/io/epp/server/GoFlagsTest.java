package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.scrape.EngineMetric;
import io.epp.datastore.scrape.MetricSelector;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.scheduling.config.Environment;
import io.epp.server.extproc.BodyMode;
import io.epp.testing.ApiServer;
import io.epp.testing.CapturedLog;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.SplittableRandom;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class GoFlagsTest {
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
            ServerOptions options = ServerOptions.of(Jar.onLoopback(flags).toArray(String[]::new));
            options.environment = Map.of("NAMESPACE", namespace, "POD_NAME", "p-epp-5d4f-x2x9z");

            try (var server = new PickerServer(options, System::nanoTime, new SplittableRandom(1))) {
                eventually(() -> assertThat(TestPicker.health(server.healthPort(), "readiness"))
                        .isEqualTo(ServingStatus.SERVING));
                assertThat(server.datastore().snapshot().endpoints())
                        .singleElement()
                        .asString()
                        .contains("pod-rank-0");
            }
        }
    }

    @ParameterizedTest
    @CsvSource({
        "--secure-serving false, false",
        "-secureServing=0, false",
        "--secure-serving F, false",
        "--secure-serving=\"false\", false",
        "--secure-serving=false -secure-serving, true",
        "--secure-serving=false --secure-serving t, true"
    })
    void booleansTakeEveryGoSpellingAndTheLastWins(String line, boolean expected) {
        ServerOptions options = ServerOptions.of(words(line + " --grpc-port 7"));

        assertThat(options.serving.secure).isEqualTo(expected);
        assertThat(options.serving.grpcPort).isEqualTo(7);
    }

    @Test
    void valuesLoseTheirQuotesListsAppendAndEmptyMeansUnsetOrOff() throws Exception {
        ServerOptions options = ServerOptions.of(words("--cert-path '' --config-file= --lora-info-metric=\"\" -v4"
                + " --cache-info-metric=\"a{b=\"c\"}\" --endpoint-target-ports 1,2 --endpoint-target-ports=3"));

        assertThat(options.serving.certPath).isNull();
        assertThat(options.scheduling.configFile).isNull();
        assertThat(options.verbosity()).isEqualTo(4);
        assertThat(options.kubernetes.targetPorts).containsExactly(1, 2, 3);
        assertThat(options.scraping.settings(null, null).names())
                .isEqualTo(Map.of(
                        EngineMetric.LORA,
                        List.of(),
                        EngineMetric.CACHE_INFO,
                        List.of(new MetricSelector("a", Map.of("b", "c")))));
    }

    @Test
    void repeatedFlagLeavesEveryOtherAsItWas() {
        ServerOptions options =
                ServerOptions.of(words("--bind-address 127.0.0.1 --pool-name p --grpc-port 1 --pool-namespace a"
                        + " --grpc-port 2 --pool-namespace b"));

        assertThat(options.serving.bindAddress).isEqualTo("127.0.0.1");
        assertThat(options.serving.grpcPort).isEqualTo(2);
        assertThat(options.kubernetes.poolName).isEqualTo("p");
        assertThat(options.kubernetes.namespace).isEqualTo("b");
    }

    @Test
    void poolMayBeNamedLikeACommand() {
        ServerOptions options = ServerOptions.of(words("--pool-name demo --pool-namespace=engine"));

        assertThat(options.kubernetes.poolName).isEqualTo("demo");
        assertThat(options.kubernetes.namespace).isEqualTo("engine");
    }

    @Test
    void olderSettingsStillWork() throws Exception {
        assertThat(ServerOptions.of("--zap-log-level=INFO").verbosity()).isZero();
        assertThat(ServerOptions.of("--refresh-metrics-interval=0")
                        .scraping
                        .settings(null, null)
                        .interval())
                .hasMillis(50);
        ServerOptions options = ServerOptions.of(words("--zap-log-level 3 -v 1"));

        assertThat(options.verbosity()).isEqualTo(3);
        assertThat(options.serving.extProc(Map.of("USE_STREAMING", "false")).assumedMode())
                .isEqualTo(BodyMode.BUFFERED);
        assertThat(options.kubernetes.name(Map.of("POD_NAME", "my-epp-5d4f-x2x9z")))
                .isEqualTo("my-epp");
    }

    @Test
    void eachSettingWithNoEffectGetsOneNoticeAndOneThatAsksForWhatEppDoesGetsNone() throws Exception {
        ServerOptions options = ServerOptions.of(words(
                "--enablePprof --enable-pprof --tracing false --zap-encoder json --grpc-max-recv-msg-size 10MiB"));
        options.environment = Map.of("PD_ENABLED", "true", "ENABLE_KVCACHE_AWARE_SCORER", "true", "HOME", "/");

        assertThat(options.notices(new Environment(options.environment).unused()))
                .satisfiesExactly(
                        notice -> assertThat(notice).startsWith("--enable-pprof=true has no effect"),
                        notice -> assertThat(notice).startsWith("--grpc-max-recv-msg-size=10MiB has no effect"),
                        notice -> assertThat(notice).endsWith("ENABLE_KVCACHE_AWARE_SCORER, PD_ENABLED"));
        try (var log = new CapturedLog()) {
            new TestPicker(1, "--ha-enable-leader-election", "--tracing").close();
            assertThat(log.warnings())
                    .filteredOn(line -> line.contains("has no effect"))
                    .hasSize(2);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"--pool-nmae=p", "-poolNmae", "--grpc-port", "--secure-serving=maybe", "stray"})
    void mistakesAreRefusedByName(String argument) {
        assertThatThrownBy(() -> ServerOptions.of(argument)).hasMessageContaining(argument.split("=")[0]);
    }

    @Property(seed = "11", tries = 60)
    void everySpellingOfTheSameFlagsMeansTheSame(@ForAll long seed) {
        var random = new Random(seed);
        String[][] flags = {
            {"pool-namespace", "poolNamespace", "-odd=name"},
            {"emit-endpoint-scores", "emitEndpointScores", "true"},
            {"refresh-metrics-interval", "refreshMetricsInterval", "1.5s"},
            {"secure-serving", "secureServing", "false"}
        };
        List<String> arguments = new ArrayList<>();
        for (String[] flag : flags) {
            String name = "-".repeat(1 + random.nextInt(2)) + flag[random.nextInt(2)];
            String value = random.nextBoolean() ? flag[2] : "\"" + flag[2] + "\"";
            arguments.addAll(random.nextBoolean() ? List.of(name, value) : List.of(name + "=" + value));
        }

        ServerOptions options = ServerOptions.of(arguments.toArray(String[]::new));

        assertThat(options.kubernetes.namespace).isEqualTo("-odd=name");
        assertThat(options.serving.emitScores).isTrue();
        assertThat(options.scraping.interval).isEqualTo(Duration.ofMillis(1500));
        assertThat(options.serving.secure).isFalse();
    }
}
