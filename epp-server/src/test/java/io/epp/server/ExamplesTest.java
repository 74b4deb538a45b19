package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.datastore.file.FileDiscovery;
import io.epp.datastore.file.PoolsFile;
import io.epp.datastore.kubernetes.KubernetesDiscovery;
import io.epp.datastore.kubernetes.PoolSource;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.Manual.Page;
import io.epp.server.pool.ClusterSettings;
import io.epp.testing.ApiServer;
import io.epp.testing.RealParts;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * The examples that the project ships or shows. {@code ManualCommandsTest} parses the manual's {@code epp} commands,
 * {@link CheckConfigTest} builds its plugin, and {@link EnvoyTest} runs Envoy's config.
 */
class ExamplesTest {
    private static List<String> yamlShown(Predicate<String> wanted) throws IOException {
        List<String> found = Manual.pages().stream()
                .flatMap(page -> page.blocks("yaml").stream())
                .filter(wanted)
                .toList();
        assertThat(found).as("examples of this kind").isNotEmpty();
        return found;
    }

    private static void assertSucceeds(List<String> command) throws Exception {
        Process process = new ProcessBuilder(command)
                .directory(RealParts.repository().toFile())
                .redirectErrorStream(true)
                .start();
        String output = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as("%s%n%s", command, output).isZero();
    }

    @ParameterizedTest
    @MethodSource("io.epp.server.Manual#taskPages")
    void taskPageHasSomethingToCopyBeforeItsFirstSection(Page page) {
        assertThat(Stream.of("sh", "yaml", "java").flatMap(language -> page.opening().blocks(language).stream()))
                .as("the opening examples of %s", page)
                .isNotEmpty();
    }

    @Test
    void pickerConfigsLoadWithoutAWarning() throws Exception {
        Predicate<String> isConfig = text -> text.matches("(?ms).*^kind: EndpointPickerConfig.*");
        List<String> configs = new ArrayList<>(yamlShown(isConfig));
        try (Stream<Path> shipped = Files.list(RealParts.repository().resolve("config"))) {
            for (Path file : shipped.toList()) {
                Stream.of(Files.readString(file)).filter(isConfig).forEach(configs::add);
            }
        }

        for (String config : configs) {
            assertThat(new ConfigLoader(1 << 20).load("example", config).warnings())
                    .as(config)
                    .isEmpty();
        }
    }

    @Test
    void endpointsFilesLoad(@TempDir Path folder) throws Exception {
        Path file = folder.resolve("endpoints.yaml");
        for (String text : yamlShown(yaml -> yaml.startsWith("endpoints:"))) {
            var datastore = new Datastore();
            FileDiscovery.start(Files.writeString(file, text), false, datastore).close();
            assertThat(datastore.snapshot().endpoints()).as(text).isNotEmpty();
        }
        // The chart's values also have a key "pools", which is not a list.
        for (String text : yamlShown(yaml -> yaml.startsWith("pools:\n  - "))) {
            assertThat(PoolsFile.namesPools(Files.writeString(file, text))).isTrue();
            PoolsFile.start(file).close();
        }
    }

    @Test
    void shippedEndpointsFileListsTheRanksOfTheSimulatedEngine() throws Exception {
        var datastore = new Datastore();

        FileDiscovery.start(RealParts.repository().resolve("config/endpoints.yaml"), false, datastore)
                .close();

        assertThat(datastore.snapshot().endpoints())
                .map(endpoint -> endpoint.address().toString())
                .containsExactly("127.0.0.1:8000", "127.0.0.1:8001");
    }

    @Test
    void canarysRewriteAppliesToItsPool() throws Exception {
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        api.apply(namespace, FleetIT.poolText("chat", 8000, 9002));

        api.apply(
                namespace, Manual.page("docs/tasks/rollouts.md").blocks("yaml").get(0));

        try (var discovery = KubernetesDiscovery.start(
                api.admin(), new PoolSource.Pool(namespace, ClusterSettings.DEFAULT_GROUP, "chat"), new Datastore())) {
            eventually(() -> assertThat(discovery
                            .rules()
                            .resolve("chat", "", "", new SplittableRandom(1))
                            .targetModel())
                    .isIn("chat-v1", "chat-v2"));
        }
    }

    @Test
    void shellExamplesAreValidShell() throws Exception {
        for (Page page : Manual.pages()) {
            for (String script : page.blocks("sh")) {
                assertSucceeds(List.of(RealParts.program("bash").toString(), "-n", "-c", script));
            }
        }
    }

    @Test
    void chartTakesTheValuesThatTaskPagesSet() throws Exception {
        List<List<String>> calls = Manual.taskPages().stream()
                .flatMap(page -> page.callsOf("helm").stream())
                .filter(words -> words.contains("deploy/chart"))
                .toList();

        assertThat(calls).isNotEmpty();
        for (List<String> words : calls) {
            List<String> command = new ArrayList<>(
                    List.of(RealParts.program("helm").toString(), "template", "example", "deploy/chart"));
            for (int i = 0; i < words.size(); i++) {
                if (words.get(i).matches("--set(-\\w+)?")) {
                    command.addAll(words.subList(i, i + 2));
                }
            }
            // An upgrade reuses the release's image, and an install takes it from a shell variable.
            command.addAll(List.of("--set", "image=example/epp:1"));
            assertSucceeds(command);
        }
    }
}
