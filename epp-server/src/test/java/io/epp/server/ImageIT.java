package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static io.grpc.health.v1.HealthCheckResponse.ServingStatus.SERVING;
import static java.nio.file.attribute.PosixFilePermission.OTHERS_EXECUTE;
import static java.nio.file.attribute.PosixFilePermission.OTHERS_READ;
import static java.nio.file.attribute.PosixFilePermission.OWNER_EXECUTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.testing.ApiServer;
import io.epp.testing.RealParts;
import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Volume;
import io.fabric8.kubernetes.api.model.VolumeMount;
import io.fabric8.kubernetes.api.model.apps.Deployment;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.spi.ToolProvider;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.yaml.snakeyaml.Yaml;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The image that {@code -Pimage} built, run in a {@link Sandbox} with what the chart gives its containers. */
class ImageIT {
    private static final String ENGINE_IP = "127.0.0.11";

    @TempDir
    static Path folder;

    private static Image image;

    private Sandbox sandbox;
    private ApiServer api;
    private Helm.Manifest release;

    /** This runs before each test, so that a missing image is reported as skipped tests, but it unpacks only once. */
    @BeforeEach
    void unpack() throws Exception {
        if (image == null) {
            image = Image.unpack(folder);
        }
        sandbox = new Sandbox(image, folder);
    }

    @AfterEach
    void stop() throws Exception {
        if (sandbox != null) {
            sandbox.close();
        }
    }

    @Test
    void pickerRoutesThroughEnvoyOverTls() throws Exception {
        try (var engine = new MockEngine(ENGINE_IP)) {
            engine.answer = exchange -> MockEngine.send(exchange, "{\"from\":\"engine\"}");
            install(engine.address.port(), "drainSeconds=1");
            PodSpec pod = podOf(release.only(Deployment.class));
            Container picker = pod.getContainers().get(0);
            int extProc = sandbox.publish(port(picker, "grpc-ext-proc"));
            int health = sandbox.publish(picker.getReadinessProbe().getGrpc().getPort());
            sandbox.reach(ENGINE_IP, engine.address.port());
            sandbox.variable("_JAVA_OPTIONS", "-Xlog:class+load");
            start(pod, picker);

            assertThat(TestPicker.health(health, "liveness")).isEqualTo(SERVING);
            eventually(() -> assertThat(TestPicker.health(health, "readiness")).isEqualTo(SERVING));
            try (var envoy = new Envoy(extProc, config -> config)) {
                var client = new HttpCaller(envoy.uri("/").getPort());
                eventually(() ->
                        assertThat(client.chat(GatewayStream.chat("a")).body()).isEqualTo("{\"from\":\"engine\"}"));
            }

            assertThat(sandbox.err()).contains("\"tls\":true", "\"transport\":\"epoll\"");
            assertThat(sandbox.proc("maps")).contains("/opt/epp/native/libnetty_tcnative", "/opt/epp/epp.aot");
            assertThat(sandbox.out().lines().filter(line -> line.contains(" io.epp.server.process.PickerServer ")))
                    .singleElement()
                    .asString()
                    .endsWith("source: shared objects file");
            assertThat(sandbox.terminate()).as(sandbox.err()).isZero();
            assertThat(sandbox.err().lines())
                    .filteredOn(line -> !line.startsWith("Picked up _JAVA_OPTIONS"))
                    .allMatch(line -> line.startsWith("{") && !line.contains("\"level\":\"error\""));
        }
    }

    /** The sidecar is its own prefill endpoint here, so the one engine sees both legs. */
    @Test
    void sidecarRunsBothLegsOfASplitRequest() throws Exception {
        try (var engine = new MockEngine("127.0.0.1")) {
            engine.answer =
                    exchange -> MockEngine.send(exchange, "{\"kv_transfer_params\":{\"remote_engine_id\":\"p\"}}");
            install(8000, "sidecar.serviceAccount=decode", "sidecar.modelServerPort=" + engine.address.port());
            // A sidecar takes a prefill leg only from a member of its pool.
            api.startPod(Helm.NAMESPACE, "decode", "127.0.0.1", Map.of("app", "vllm"));
            String patch = configMap(Helm.RELEASE + "-epp-sidecar").get("patch");
            PodSpec pod = podOf(api.admin()
                    .getKubernetesSerialization()
                    .unmarshal("apiVersion: apps/v1\nkind: Deployment\n" + patch, Deployment.class));
            var sidecar = new HttpCaller(sandbox.publish(8000));
            sandbox.reach("127.0.0.1", engine.address.port());
            start(pod, pod.getInitContainers().get(0));

            eventually(() -> assertThat(sidecar.chat("{}", SplitRig.PREFILLER, ENGINE_IP + ":8000")
                            .statusCode())
                    .isEqualTo(200));

            assertThat(engine.seen).hasSize(2);
            assertThat(engine.seen.get(0).text()).contains("\"do_remote_decode\":true");
            assertThat(engine.seen.get(1).text()).contains("\"remote_engine_id\":\"p\"");
            assertThat(sandbox.terminate()).as(sandbox.err()).isZero();
            api.admin().pods().inNamespace(Helm.NAMESPACE).withName("decode").delete();
        }
    }

    @ParameterizedTest
    @CsvSource({"/app/epp, --pool-name", "/epp, --pool-name", "/app/pd-sidecar, Usage: epp sidecar"})
    void programsAreWhereTheGoImagesHaveThem(String program, String expected) throws Exception {
        assertThat(sandbox.run(program, "--help")).contains(expected);
    }

    @Test
    void jarImageChartAndSbomHaveOneVersion() throws Exception {
        Map<String, Object> chart =
                new Yaml().load(Files.readString(RealParts.repository().resolve("deploy/chart/Chart.yaml")));
        JsonNode sbom = JsonMapper.shared().readTree(RealParts.repository().resolve("epp-server/target/epp.cdx.json"));
        String version = image.label("version");

        assertThat(sandbox.run("java", "-jar", "/opt/epp/epp.jar", "--version")).isEqualTo("epp " + version + "\n");
        assertThat(image.name()).isEqualTo("epp:" + version);
        assertThat(chart).containsEntry("version", version).containsEntry("appVersion", version);
        assertThat(sbom.at("/metadata/component/version").asString()).isEqualTo(version);
        assertThat(sbom.get("components").findValuesAsString("name"))
                .contains("grpc-netty")
                .doesNotContain("assertj-core");
    }

    /** With {@code AOTMode=on}, a JVM that cannot use the cache does not start. */
    @ParameterizedTest
    @CsvSource({"-XX:MaxRAM=512m", "-XX:MaxRAM=512g", "-XX:-UseSerialGC -XX:+UseG1GC"})
    void classCacheFitsOtherHeaps(String options) throws Exception {
        sandbox.variable("_JAVA_OPTIONS", "-XX:AOTMode=on " + options);

        assertThat(sandbox.run("epp", "--version")).startsWith("epp ");
    }

    @Test
    void pluginFromAMountedJarHasUtf8AndThePublicAuthorities() throws Exception {
        Path classes = folder.resolve("classes");
        Path source = Files.writeString(folder.resolve("Probe.java"), """
                import io.epp.scheduling.api.*;
                import java.util.List;
                import javax.net.ssl.*;

                public final class Probe implements PluginProvider {
                    public record Parameters() {}

                    public List<PluginType<?>> types() {
                        return List.of(new PluginType<>("probe", Parameters.class, (parameters, context) -> {
                            System.out.println(System.getProperty("native.encoding") + " " + authorities());
                            return (Scorer) (cycle, candidates, scores) -> {};
                        }));
                    }

                    private static int authorities() {
                        try {
                            var trust = TrustManagerFactory.getInstance("PKIX");
                            trust.init((java.security.KeyStore) null);
                            return ((X509TrustManager) trust.getTrustManagers()[0]).getAcceptedIssuers().length;
                        } catch (java.security.GeneralSecurityException e) {
                            throw new IllegalStateException(e);
                        }
                    }
                }
                """);
        tool("javac", "--release=17", "-cp", image.root() + "/opt/epp/epp.jar", "-d", "" + classes, "" + source);
        Path services = Files.createDirectories(classes.resolve("META-INF/services"));
        Files.writeString(services.resolve("io.epp.scheduling.api.PluginProvider"), "Probe");
        Path plugins = Files.createDirectory(folder.resolve("plugins"));
        tool("jar", "--create", "--file", plugins + "/probe.jar", "-C", "" + classes, ".");
        sandbox.mount(plugins, "/plugins");
        sandbox.file("/config.yaml", TestPicker.config("{type: probe}").replace("--config-text=", ""));

        assertThat(sandbox.run("epp", "check-config", "--plugin-dir=/plugins", "config.yaml"))
                .containsPattern("UTF-8 \\d{3}\n");
    }

    @Test
    void runtimeHasEveryJdkModuleThatOurCodeNames() throws Exception {
        List<String> arguments = new ArrayList<>(List.of("--print-module-deps", "--ignore-missing-deps"));
        Stream.of("datastore", "kvevents", "scheduling", "sim", "server")
                .forEach(module -> arguments.add(RealParts.repository() + "/epp-" + module + "/target/classes"));

        assertThat(sandbox.run("java", "--list-modules").lines().map(line -> line.split("@")[0]))
                .contains(
                        tool("jdeps", arguments.toArray(String[]::new)).strip().split(","));
    }

    @Test
    void imageIsSmall() throws Exception {
        assertThat(Files.size(Path.of(System.getProperty("epp.image")))).isLessThan(110_000_000);
    }

    @Test
    void checkBeforeAnUpgradePassesAGoodConfigAndNamesATypo() throws Exception {
        JsonNode check = Helm.template("--no-hooks=false").tree("Job").at("/spec/template/spec/containers/0");
        String[] command = Stream.concat(
                        image.list("Entrypoint").stream(),
                        check.get("args").valueStream().map(JsonNode::asString))
                .toArray(String[]::new);
        Path config = Files.createTempDirectory(folder, "config");
        String text = TestPicker.config("{type: queue-scorer}").replace("--config-text=", "");
        sandbox.mount(config, "/config");

        Files.writeString(config.resolve("config.yaml"), text);
        assertThat(sandbox.run(command)).contains("/config/config.yaml");

        Files.writeString(config.resolve("config.yaml"), text.replace("scorer", "scorrer"));
        assertThatThrownBy(() -> sandbox.run(command)).hasMessageContaining("queue-scorrer");
    }

    /** The sandbox's user owns the unpacked files, so only this test shows that other users may use them. */
    @Test
    void imageIsNonRootAndWorksForAnyUser() throws Exception {
        assertThat(image.config().get("User").asString()).isEqualTo("65532:65532");
        try (Stream<Path> files = Files.walk(image.root().resolve("opt"))) {
            for (Path file : files.toList()) {
                var permissions = Files.getPosixFilePermissions(file);
                assertThat(permissions)
                        .as("%s", file)
                        .contains(OTHERS_READ, permissions.contains(OWNER_EXECUTE) ? OTHERS_EXECUTE : OTHERS_READ);
            }
        }
    }

    /** Applies what {@code helm template} renders, and adds one ready engine to its pool. */
    private void install(int enginePort, String... values) throws Exception {
        api = ApiServer.shared();
        Stream<String> pool =
                Stream.of("pool.mode=create", "pool.matchLabels.app=vllm", "pool.targetPorts={" + enginePort + "}");
        release = Helm.template(Stream.concat(pool, Stream.of(values)).toArray(String[]::new));
        api.apply(Helm.NAMESPACE, "apiVersion: v1\nkind: Namespace\nmetadata: {name: " + Helm.NAMESPACE + "}");
        for (var object : release.objects()) {
            api.apply(Helm.NAMESPACE, api.admin().getKubernetesSerialization().asYaml(object));
        }
        if (api.admin().pods().inNamespace(Helm.NAMESPACE).withName("engine").get() == null) {
            api.startPod(Helm.NAMESPACE, "engine", ENGINE_IP, Map.of("app", "vllm"));
        }
    }

    /** Does the kubelet's part, and waits until the container listens. The API server's name needs a DNS search. */
    private void start(PodSpec pod, Container container) throws Exception {
        var security = pod.getSecurityContext();
        if (security != null && security.getRunAsUser() != null) {
            sandbox.user("" + security.getRunAsUser(), "" + security.getRunAsGroup());
        }
        Map<String, String> fields = Map.of("metadata.namespace", Helm.NAMESPACE, "metadata.name", "llama-epp-1-a");
        for (EnvVar variable : container.getEnv()) {
            sandbox.variable(
                    variable.getName(),
                    variable.getValueFrom() == null
                            ? variable.getValue()
                            : fields.get(variable.getValueFrom().getFieldRef().getFieldPath()));
        }
        for (VolumeMount mount : container.getVolumeMounts()) {
            mount(pod, mount);
        }

        String account = "/var/run/secrets/kubernetes.io/serviceaccount/";
        sandbox.file(account + "token", api.tokenOf(Helm.NAMESPACE, pod.getServiceAccountName()));
        sandbox.file(account + "namespace", Helm.NAMESPACE);
        sandbox.mount(Path.of(api.admin().getConfiguration().getCaCertFile()), account + "ca.crt");
        sandbox.variable("KUBERNETES_SERVICE_HOST", "kubernetes.default.svc");
        sandbox.variable("KUBERNETES_SERVICE_PORT", "" + api.port());
        sandbox.serveDns("kubernetes.default.svc.cluster.local", "cluster.local");
        sandbox.reach("127.0.0.1", api.port());

        List<String> command = container.getCommand().isEmpty() ? image.list("Entrypoint") : container.getCommand();
        sandbox.start(
                Stream.concat(command.stream(), container.getArgs().stream()).toList());
        eventually(() -> assertThat(sandbox.err()).contains("\"msg\":\"listening\""));
    }

    private void mount(PodSpec pod, VolumeMount mount) throws Exception {
        Volume volume = pod.getVolumes().stream()
                .filter(candidate -> candidate.getName().equals(mount.getName()))
                .findFirst()
                .orElseThrow();
        if (volume.getEmptyDir() != null) {
            sandbox.emptyFolder(mount.getMountPath());
            return;
        }
        Path content = Files.createTempDirectory(folder, volume.getName());
        for (var file : configMap(volume.getConfigMap().getName()).entrySet()) {
            Files.writeString(content.resolve(file.getKey()), file.getValue());
        }
        sandbox.mount(content, mount.getMountPath());
    }

    private Map<String, String> configMap(String name) {
        return release.all(ConfigMap.class).stream()
                .filter(map -> map.getMetadata().getName().equals(name))
                .findFirst()
                .orElseThrow()
                .getData();
    }

    private static PodSpec podOf(Deployment deployment) {
        return deployment.getSpec().getTemplate().getSpec();
    }

    private static int port(Container container, String name) {
        return container.getPorts().stream()
                .filter(port -> port.getName().equals(name))
                .findFirst()
                .orElseThrow()
                .getContainerPort();
    }

    private static String tool(String name, String... arguments) {
        var said = new StringWriter();
        var out = new PrintWriter(said, true);
        assertThat(ToolProvider.findFirst(name).orElseThrow().run(out, out, arguments))
                .as("%s said: %s", name, said)
                .isZero();
        return said.toString();
    }
}
