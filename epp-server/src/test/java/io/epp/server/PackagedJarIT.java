package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.RealParts;
import io.grpc.ManagedChannel;
import io.grpc.netty.NettyChannelBuilder;
import java.io.OutputStream;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** {@code epp.jar}, copied away from the build and run as a user would. */
class PackagedJarIT {
    @TempDir
    Path folder;

    private Process process;

    @BeforeEach
    void copyJar() throws Exception {
        Files.copy(RealParts.repository().resolve("epp-server/target/epp.jar"), folder.resolve("epp.jar"));
    }

    @AfterEach
    void stop() throws Exception {
        process.destroyForcibly().waitFor();
    }

    private void launch(List<String> arguments) throws Exception {
        List<String> command = new ArrayList<>(List.of(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "-Xmx192m",
                "-XX:+ExitOnOutOfMemoryError",
                "-jar",
                "epp.jar"));
        command.addAll(arguments);
        process = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectOutput(folder.resolve("out").toFile())
                .redirectError(folder.resolve("err").toFile())
                .start();
    }

    private void serve(String... flags) throws Exception {
        launch(Stream.concat(TestPicker.LOOPBACK.stream(), Stream.of(flags)).toList());
    }

    private String text(String stream) throws Exception {
        return Files.readString(folder.resolve(stream));
    }

    private List<JsonNode> log() throws Exception {
        return text("err")
                .lines()
                .filter(line -> line.startsWith("{"))
                .map(JsonMapper.shared()::readTree)
                .toList();
    }

    private JsonNode logged(String message) throws Exception {
        eventually(() -> assertThat(text("err")).containsPattern("\"msg\":\"" + message + ".*\\}\n"));
        return log().stream()
                .filter(line -> line.get("msg").asString().startsWith(message))
                .findFirst()
                .orElseThrow();
    }

    @Test
    void demoPrintsARowForEachRank() throws Exception {
        launch(List.of("demo", "--requests", "80"));

        assertThat(process.waitFor()).as(text("err")).isZero();
        assertThat(text("out")).contains("Failed: 0 of 80");
        assertThat(text("out").lines().filter(line -> line.matches("pod-[ab] rank [01] +[1-9]\\d* +\\d+%.*")))
                .hasSize(4);
    }

    @Test
    void serverLogsJsonWithoutPromptsAndStopsCleanlyOnSigterm() throws Exception {
        try (var engine = new MockEngine("127.0.0.1")) {
            Files.writeString(
                    folder.resolve("pool.yaml"),
                    "endpoints: [{address: 127.0.0.1, port: " + engine.address.port() + "}]");
            serve(
                    "--secure-serving=false",
                    "-v",
                    "5",
                    TestPicker.config("{type: file-discovery, parameters: {path: pool.yaml}}")
                            .replace("plugins:", "dataLayer: {discovery: {pluginRef: file-discovery}}, plugins:"));
            ManagedChannel channel = NettyChannelBuilder.forAddress(
                            "127.0.0.1", logged("ready").get("grpcPort").asInt())
                    .usePlaintext()
                    .build();

            new GatewayStream(channel)
                    .headers(GatewayStream.COMPLETIONS)
                    .body("{\"prompt\":secret}", true)
                    .refusal();
            new GatewayStream(channel)
                    .headers(GatewayStream.COMPLETIONS)
                    .body("{\"model\":\"a\\n\\\"b\",\"prompt\":\"secret\"}", true)
                    .finish();
            channel.shutdownNow();
            process.destroy();

            assertThat(process.waitFor()).isZero();
            assertThat(logged("routed to").get("model").asString()).isEqualTo("a\n\"b");
            assertThat(logged("effective config").get("config").asString()).contains("max-score-picker");
            assertThat(text("err")).doesNotContain("secret");
        }
    }

    @Test
    void metricsPageAtTheLabelLimitFitsASmallHeap() throws Exception {
        try (var engine = new MockEngine("127.0.0.1")) {
            serve("--secure-serving=false", "--endpoints=" + engine.address);
            JsonNode ready = logged("ready");
            ManagedChannel channel = NettyChannelBuilder.forAddress(
                            "127.0.0.1", ready.get("grpcPort").asInt())
                    .usePlaintext()
                    .build();
            for (int i = 0; i < 2200; i++) {
                new GatewayStream(channel)
                        .headers(GatewayStream.COMPLETIONS, "x-llm-d-inference-fairness-id", "t" + i / 1100)
                        .body("{\"stream\":true,\"model\":\"m" + i % 1100 + "\"}", true)
                        .responseHeaders(200, "text/event-stream")
                        .responseBody("data: {\"usage\":{\"prompt_tokens\":1,\"completion_tokens\":2}}\n\n", true)
                        .finish();
            }
            channel.shutdownNow();

            try (var page = URI.create("http://127.0.0.1:" + ready.get("metricsPort") + "/metrics")
                    .toURL()
                    .openStream()) {
                assertThat(page.transferTo(OutputStream.nullOutputStream())).isGreaterThan(50_000_000);
            }
            assertThat(process.isAlive()).isTrue();
        }
    }

    @Test
    void serverFlagBeforeACommandIsRefused() throws Exception {
        launch(List.of("--config-file=mine.yaml", "demo"));

        assertThat(process.waitFor()).isEqualTo(2);
        assertThat(text("err")).contains("--config-file came before it");
    }

    @Test
    void engineServesAPortForEachRank() throws Exception {
        launch(List.of("engine", "--port=0", "--ranks=2", "--served-model-name=m"));

        assertThat(logged("serving").get("msg").asString())
                .matches("serving \\[m] at \\[127.0.0.1:\\d+, 127.0.0.1:\\d+]");
    }

    @Test
    void portInUseFailsTheRunAndNamesTheFlag() throws Exception {
        try (var engine = new MockEngine("127.0.0.1")) {
            serve("--endpoints=" + engine.address, "--metrics-port=" + engine.address.port());

            assertThat(process.waitFor()).isOne();
            assertThat(text("err"))
                    .contains("epp: cannot listen on port", "change --metrics-port")
                    .doesNotContain("\tat ");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            -v=2                          | no endpoints: give --endpoints
            --endpoint=a                  | --endpoints
            --endpoints=127.0.0.1         | "127.0.0.1" is not ip:port
            --endpoints-file=none.yaml    | cannot read none.yaml: no such file
            --max-body-size=lots          | "lots" is not a size
            --config-text={kind: Picker}  | --config-text, line 1: kind: unknown kind "Picker"
            """)
    void wrongUsageExitsWith2AndOneMessage(String flag, String message) throws Exception {
        serve(flag);

        assertThat(process.waitFor()).isEqualTo(2);
        assertThat(text("err")).contains("epp: ", message).doesNotContain("\tat ");
    }
}
