package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.cli.EppCommand;
import io.epp.testing.RealParts;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.spi.ToolProvider;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CheckConfigTest {
    private static final String HEADER = "apiVersion: llm-d.ai/v1\nkind: EndpointPickerConfig\n";
    private static final String PLAIN = HEADER
            + "plugins:\n- type: load-aware-scorer\n  parameters: {threshold: 10}\n- type: low-queue-filter\n  parameters: {threshold: 10}\n";

    @TempDir
    Path folder;

    private StringWriter out;
    private StringWriter err;

    private int run(String... arguments) {
        out = new StringWriter();
        err = new StringWriter();
        return EppCommand.commandLine()
                .setOut(new PrintWriter(out))
                .setErr(new PrintWriter(err, true))
                .execute(Stream.concat(Stream.of("check-config"), Stream.of(arguments))
                        .toArray(String[]::new));
    }

    private String file(String text) throws IOException {
        return Files.writeString(folder.resolve("c.yaml"), text).toString();
    }

    @Test
    void passesEveryPublishedConfigOfTiersAAndB() throws Exception {
        String[] files = Files.readString(RealParts.fixture("configs/SOURCES.md"))
                .lines()
                .filter(row -> row.matches("\\| \\S+\\.yaml .*\\| [AB][^|]*\\|"))
                .map(row -> RealParts.fixture("configs/" + row.split(" ")[1]).toString())
                .toArray(String[]::new);

        assertThat(run(files)).as("%s", err).isZero();
        assertThat(out.toString().lines().filter(line -> line.endsWith(" is valid")))
                .hasSize(85);
    }

    @Test
    void serversFlagsAreCheckedWithEveryConfigThatTheyName() throws Exception {
        Path own = Files.createDirectory(folder.resolve("own"));
        Files.writeString(own.resolve("chat.yaml"), PLAIN);
        String[] fleet = {"--server", "--pool-selector=a=b", "--config-file", file(PLAIN), "--config-dir=" + own};

        assertThat(run(fleet)).as("%s", err).isZero();
        assertThat(out.toString()).contains("c.yaml is valid", "chat.yaml is valid");

        Files.writeString(own.resolve("code.yaml"), HEADER + "plugins: [{type: queue-scorrer}]");
        assertThat(run(fleet)).isEqualTo(2);
        assertThat(err.toString()).contains("code.yaml, line 3", "queue-scorrer");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --server --max-json-dept=5                     | --max-json-dept
            --server --max-json-depth=0                    | --max-json-depth
            --server --endpoint-selector=a=b               | go together
            --server --config-optional                     | needs --config-file
            --server --config-file=EMPTY                   | lists no plugin
            --server --config-file=EMPTY --session-gate    | session-gate
            --plugin-dir=. --server --pool-name=a          | goes after --server
            EMPTY --server --pool-name=a                   | either files
            --server                                       | either files
            """)
    void whatAServerCouldNotStartOnOrReloadIsRefused(String arguments, String message) throws Exception {
        assertThat(run(arguments.replace("EMPTY", file(HEADER)).split(" "))).isEqualTo(2);
        assertThat(err.toString()).contains(message);
    }

    @Test
    void filesAsPeopleSaveThemLoadTheSame() throws Exception {
        run(file(PLAIN));
        String expected = out.toString();
        assertThat(expected).contains("threshold: 10", "max-score-picker");

        for (String variant : List.of(
                "\uFEFF" + PLAIN.replace("\n", "\r\n"),
                "--- # mine\n" + PLAIN.replace("\n", " # note\n") + "---\n",
                PLAIN.replace("10", "'10'"),
                PLAIN.replaceFirst("\\{threshold: 10}", "&p {threshold: 10.0}").replace("{threshold: 10}", "*p"),
                "{\"apiVersion\":\"llm-d.ai\\/v1\",\"kind\":\"EndpointPickerConfig\",\"plugins\":[{\"type\":\"load-aware-scorer\",\"parameters\":{\"threshold\":10}},"
                        + "{\"type\":\"low-queue-filter\",\"parameters\":{\"threshold\":\"10\"}}]}")) {
            assertThat(run(file(variant))).as("%s", err).isZero();
            assertThat(out).hasToString(expected);
        }
    }

    @Test
    void reportsEveryErrorOfAConfigMapByTheFilesOwnLines() throws Exception {
        int status = run(file("""
                kind: Service
                ---
                kind: ConfigMap
                metadata: {name: epp}
                data:
                  notes: text
                  plugins.yaml: |
                    apiVersion: llm-d.ai/v1
                    kind: EndpointPickerConfig
                    plugins:
                    - type: queue-scorrer
                    - type: multicluster-queue-scorer
                    - {type: load-aware-scorer, parameters: {treshold: 1}}
                    schedulingProfiles:
                    - {name: a, plugins: [{pluginRef: load-aware-scorer, weight: heavy}]}
                    featureGates: [flowControl]
                    flowControl: {maxBytes: 10GB}
                """), folder.resolve("missing.yaml").toString());

        assertThat(status).isEqualTo(2);
        assertThat(err.toString())
                .containsSubsequence(
                        "c.yaml (epp/plugins.yaml), line 11",
                        "did you mean \"queue-scorer\"",
                        "line 12",
                        "does not route between clusters",
                        "line 13",
                        "did you mean \"threshold\"",
                        "line 15",
                        "expected a number",
                        "line 17",
                        "not a quantity",
                        "missing.yaml: no such file");
    }

    @Test
    void oldGenerationOnlyWarnsAndNothingNamedIsOpened() throws Exception {
        String old = HEADER.replace("llm-d.ai/v1", "inference.networking.x-k8s.io/v1alpha1") + """
                plugins:
                - {type: kv-cache-scorer}
                - {type: load-aware-scorer, parameters: {treshold: 1}}
                - {type: file-discovery, parameters: {path: /no/such/file}}
                dataLayer: {discovery: {pluginRef: file-discovery}}
                """;

        assertThat(run(file(old))).isZero();
        assertThat(err.toString()).contains("warning: ", "is now called", "ignoring unknown parameter");
    }

    @Test
    void duplicateKeyAndAliasBombAreNamed() throws Exception {
        assertThat(run(file(PLAIN + "plugins: []"))).isEqualTo(2);
        assertThat(err.toString()).contains("line 8", "duplicate key");

        String bomb = IntStream.range(1, 12)
                .mapToObj(i -> "a%d: &a%1$d [%s]\n".formatted(i, ("*a" + (i - 1) + ",").repeat(9)))
                .collect(Collectors.joining());
        assertThat(run(file("a0: &a0 [x]\n" + bomb))).isEqualTo(2);
        assertThat(err.toString()).contains("aliases expand");
    }

    @Test
    void theManualsPluginCompilesLoadsAndRoutes() throws Exception {
        String manual = Files.readString(RealParts.repository().resolve("docs/tasks/writing-plugins.md"));
        Path source = Files.writeString(
                folder.resolve("Headroom.java"), manual.split("```java\n")[1].split("```")[0]);
        Path classes = folder.resolve("classes");
        Path plugins = Files.createDirectory(folder.resolve("plugins"));
        String config = file(HEADER + "plugins: [{type: headroom-scorer, parameters: {threshold: 20}}]");
        assertThat(run("--plugin-dir=" + plugins, config)).isEqualTo(2);
        assertThat(err.toString()).contains("no jar in");

        assertThat(tool(
                        "javac",
                        "-proc:none",
                        "-cp",
                        System.getProperty("java.class.path"),
                        "-d",
                        classes.toString(),
                        source.toString()))
                .isZero();
        Files.writeString(
                Files.createDirectories(classes.resolve("META-INF/services"))
                        .resolve("io.epp.scheduling.api.PluginProvider"),
                "example.Headroom");
        assertThat(tool(
                        "jar",
                        "--create",
                        "--file",
                        plugins.resolve("headroom.jar").toString(),
                        "-C",
                        classes.toString(),
                        "."))
                .isZero();

        assertThat(run("--plugin-dir=" + plugins, config)).as("%s", err).isZero();
        List<MockEngine> engines = TestPicker.engines(3);
        engines.get(0).metrics = MockEngine.page(9, "");
        engines.get(2).metrics = MockEngine.page(3, "");
        try (var picker = new TestPicker(engines, "--plugin-dir=" + plugins, "--config-file=" + config)) {
            picker.awaitScrapes();
            assertThat(picker.serve(GatewayStream.CHAT, GatewayStream.chat("a")))
                    .isOne();
        }

        Files.writeString(plugins.resolve("broken.jar"), "half a download");
        assertThat(run("--plugin-dir=" + plugins, config)).isEqualTo(2);
        assertThat(err.toString()).contains("cannot read", "broken.jar");
    }

    private static int tool(String name, String... arguments) {
        return ToolProvider.findFirst(name).orElseThrow().run(System.out, System.err, arguments);
    }
}
