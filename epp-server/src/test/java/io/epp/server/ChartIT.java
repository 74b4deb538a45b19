package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static io.grpc.health.v1.HealthCheckResponse.ServingStatus.NOT_SERVING;
import static io.grpc.health.v1.HealthCheckResponse.ServingStatus.SERVICE_UNKNOWN;
import static io.grpc.health.v1.HealthCheckResponse.ServingStatus.SERVING;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.ApiServer;
import io.epp.testing.RealParts;
import io.fabric8.kubernetes.api.model.apps.Deployment;
import io.grpc.ManagedChannel;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The chart on a real API server, and the jar run with its rendered arguments under its ServiceAccount. */
class ChartIT {
    private static final Map<String, String> LABELS = Map.of("app", "vllm");
    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    @TempDir
    Path folder;

    private final Deque<AutoCloseable> started = new ArrayDeque<>();
    private final int enginePort = RealParts.freePort();
    private ApiServer api;
    private String namespace;
    private Deployment deployment;

    @BeforeEach
    void newNamespace() throws Exception {
        api = ApiServer.shared();
        namespace = api.newNamespace();
    }

    @AfterEach
    void stop() throws Exception {
        while (!started.isEmpty()) {
            started.pop().close();
        }
    }

    private <T extends AutoCloseable> T own(T part) {
        started.push(part);
        return part;
    }

    private void install(String... values) throws Exception {
        Stream<String> pool =
                Stream.of("pool.mode=create", "pool.matchLabels.app=vllm", "pool.targetPorts={" + enginePort + "}");
        deployment = Helm.install(
                        api,
                        namespace,
                        "llama",
                        Stream.concat(pool, Stream.of(values)).toArray(String[]::new))
                .only(Deployment.class);
    }

    private Jar runReplica() throws Exception {
        var pod = deployment.getSpec().getTemplate().getSpec();
        Path kubeconfig = api.kubeconfig(api.tokenOf(namespace, pod.getServiceAccountName()), api.port());
        var environment = Map.of(
                "KUBECONFIG",
                kubeconfig.toString(),
                "NAMESPACE",
                namespace,
                "POD_NAME",
                "llama-epp-1-" + started.size());
        Path lastGood = Files.createTempDirectory(folder, "last-good");
        List<String> arguments = new ArrayList<>(pod.getContainers().get(0).getArgs());
        arguments.replaceAll(argument -> argument.replace("=/last-good", "=" + lastGood));
        return own(new Jar(folder, "256m", environment, Jar.onLoopback(arguments)));
    }

    private MockEngine startPod(String name, String ip) throws Exception {
        MockEngine engine = own(new MockEngine(ip, enginePort));
        engine.answer = exchange -> MockEngine.send(exchange, "{\"model\":\"v2\",\"pod\":\"" + name + "\"}");
        api.startPod(namespace, name, ip, LABELS);
        return engine;
    }

    private static HttpResponse<String> post(Envoy envoy, String... headers) throws Exception {
        var request =
                HttpRequest.newBuilder(envoy.uri(GatewayStream.COMPLETIONS)).header("content-type", "application/json");
        return CLIENT.send(
                (headers.length > 0 ? request.headers(headers) : request)
                        .POST(BodyPublishers.ofString(GatewayStream.completion("a")))
                        .build(),
                BodyHandlers.ofString());
    }

    private static HttpResponse<String> scrape(Jar jar, String token) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + jar.port("metricsPort") + "/metrics"));
        return CLIENT.send(
                (token == null ? request : request.header("authorization", "Bearer " + token)).build(),
                BodyHandlers.ofString());
    }

    /** Gives the delay in milliseconds. */
    private static long awaitAnswer(Envoy envoy, String event, String expected) throws Exception {
        long start = System.nanoTime();
        eventually(() -> assertThat(post(envoy).body() + post(envoy).body()).matches(expected));
        long millis = (System.nanoTime() - start) / 1_000_000;
        System.out.printf("traffic followed %d ms after %s%n", millis, event);
        return millis;
    }

    @Test
    void requestsThroughEnvoyFollowPodsAndRules() throws Exception {
        install("metrics.auth=false");
        Jar jar = runReplica();
        Envoy envoy = own(new Envoy(jar.port("grpcPort"), config -> config));
        eventually(() -> assertThat(jar.health("readiness")).isEqualTo(SERVING));
        assertThat(post(envoy).statusCode()).isEqualTo(503);

        startPod("first", "127.0.0.11");
        long firstJoin = awaitAnswer(envoy, "a pod turned Ready", ".*first.*first.*");
        MockEngine second = startPod("second", "127.0.0.12");
        long secondJoin = awaitAnswer(envoy, "a second turned Ready", ".*second.*");
        api.admin().pods().inNamespace(namespace).withName("first").delete();
        long leave = awaitAnswer(envoy, "the first was deleted", ".*second.*second.*");
        // The best of three, so that a busy machine cannot fail it but a delay in the picker does.
        assertThat(Math.min(leave, Math.min(firstJoin, secondJoin))).isLessThan(1000);

        api.apply(namespace, """
                apiVersion: llm-d.ai/v1alpha2
                kind: InferenceObjective
                metadata: {name: gold}
                spec: {priority: 7, poolRef: {name: llama}}
                ---
                apiVersion: llm-d.ai/v1alpha2
                kind: InferenceModelRewrite
                metadata: {name: canary}
                spec: {poolRef: {name: llama}, rules: [{targets: [{modelRewrite: v2}]}]}
                """);
        eventually(() -> {
            assertThat(post(envoy, "x-llm-d-inference-objective", "gold").body())
                    .isEqualTo("{\"model\":\"m\",\"pod\":\"second\"}");
            assertThat(scrape(jar, null).body())
                    .contains(
                            "inference_objective_request_total{model_name=\"m\",priority=\"7\",target_model_name=\"v2\"}")
                    .containsPattern("inference_extension_model_rewrite_decisions_total\\{.*canary")
                    .doesNotContain("first-rank-0");
        });
        assertThat(second.seen.get(second.seen.size() - 1).body())
                .asString(UTF_8)
                .isEqualTo("{\"model\":\"v2\",\"prompt\":\"a\"}");
        assertThat(jar.err().lines().filter(line -> line.contains("first-rank-0")))
                .hasSize(2);
        assertThat(jar.err()).doesNotContain("\"level\":\"warn\"", "\"level\":\"error\"");
    }

    @Test
    void patchAddsASidecarThatDialsOnlyReadyPodsOnPoolPorts() throws Exception {
        try (var decode = new MockEngine("127.0.0.1");
                var otherPort = new MockEngine("127.0.0.11")) {
            install("sidecar.serviceAccount=decode", "sidecar.modelServerPort=" + decode.address.port());
            api.apply(namespace, """
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: decode}
        spec:
          selector: {matchLabels: {app: vllm}}
          template: {metadata: {labels: {app: vllm}}, spec: {containers: [{name: vllm, image: vllm}]}}
        """);
            String patch = api.admin()
                    .configMaps()
                    .inNamespace(namespace)
                    .withName("llama-epp-sidecar")
                    .get()
                    .getData()
                    .get("patch");
            var pod = api.admin()
                    .apps()
                    .deployments()
                    .inNamespace(namespace)
                    .withName("decode")
                    .patch(patch)
                    .getSpec()
                    .getTemplate()
                    .getSpec();
            List<String> arguments =
                    new ArrayList<>(pod.getInitContainers().get(0).getArgs());
            arguments.addAll(List.of("--bind-address=127.0.0.1", "--metrics-port=0"));
            Path kubeconfig = api.kubeconfig(api.tokenOf(namespace, pod.getServiceAccountName()), api.port());
            Jar jar = own(new Jar(folder, "128m", Map.of("KUBECONFIG", kubeconfig.toString()), arguments));
            var sidecar = new HttpCaller(jar.port("port"));
            String member = "127.0.0.11:" + enginePort;
            assertThat(sidecar.chat("{}", SplitRig.PREFILLER, member).statusCode())
                    .isEqualTo(403);

            MockEngine prefill = startPod("prefill", "127.0.0.11");
            eventually(() -> assertThat(
                            sidecar.chat("{}", SplitRig.PREFILLER, member).statusCode())
                    .isEqualTo(200));
            assertThat(prefill.seen).hasSize(1);
            assertThat(sidecar.chat("{}", SplitRig.PREFILLER, otherPort.address.toString())
                            .statusCode())
                    .isEqualTo(403);
            assertThat(otherPort.seen).isEmpty();

            api.admin().pods().inNamespace(namespace).withName("prefill").delete();
            eventually(() -> assertThat(
                            sidecar.chat("{}", SplitRig.PREFILLER, member).statusCode())
                    .isEqualTo(403));
            assertThat(jar.err()).doesNotContain("forbidden");
            jar.process.destroy();
            assertThat(jar.process.waitFor()).isZero();
        }
    }

    @Test
    void metricsNeedATokenThatMayGetThem() throws Exception {
        install();
        Jar jar = runReplica();
        api.apply(namespace, """
                apiVersion: rbac.authorization.k8s.io/v1
                kind: ClusterRoleBinding
                metadata: {name: %1$s-prometheus}
                roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:monitoring"}
                subjects: [{kind: ServiceAccount, name: prometheus, namespace: %1$s}]
                """.formatted(namespace));
        String allowed = api.tokenOf(namespace, "prometheus");

        assertThat(scrape(jar, null).statusCode()).isEqualTo(401);
        assertThat(scrape(jar, "made-up").statusCode()).isEqualTo(401);
        assertThat(scrape(jar, api.tokenOf(namespace, "nobody")).statusCode()).isEqualTo(403);
        eventually(() -> assertThat(scrape(jar, allowed).body()).contains("epp_kubernetes_connected 1"));
    }

    @Test
    void f31AnotherReplicaServesAfterAStopAndAfterAKill() throws Exception {
        install("replicas=3", "metrics.auth=false", "tls.enabled=false", "drainSeconds=100");
        MockEngine engine = startPod("only", "127.0.0.11");
        List<Jar> standing = new ArrayList<>(List.of(runReplica(), runReplica(), runReplica()));

        Jar first = takeLeader(standing, engine);
        assertThat(standing.get(0).health("liveness")).isEqualTo(SERVING);
        assertThat(standing.get(0).health("inference-extension")).isEqualTo(SERVICE_UNKNOWN);
        first.process.destroy();
        Jar second = takeLeader(standing, engine);
        assertThat(first.health("readiness")).isEqualTo(NOT_SERVING);
        assertRoutes(first, engine);
        assertThat(first.err()).contains("released");

        second.close();

        assertThat(scrape(takeLeader(standing, engine), null).body()).contains("epp_leader 1");
    }

    /** Waits until exactly one is ready, checks that it routes from that moment, and removes it from the list. */
    private static Jar takeLeader(List<Jar> replicas, MockEngine engine) throws Exception {
        List<Jar> ready = new ArrayList<>();
        eventually(() -> {
            for (Jar replica : replicas) {
                if (replica.health("readiness") == SERVING) {
                    ready.add(replica);
                }
            }
            assertThat(ready).isNotEmpty();
        });
        assertThat(ready).hasSize(1);
        assertRoutes(ready.get(0), engine);
        replicas.removeAll(ready);
        return ready.get(0);
    }

    private static void assertRoutes(Jar replica, MockEngine engine) throws Exception {
        ManagedChannel channel = replica.plainChannel();
        assertThat(new GatewayStream(channel).get("/v1/models").destination()).isEqualTo(engine.address.toString());
        channel.shutdownNow();
    }
}
