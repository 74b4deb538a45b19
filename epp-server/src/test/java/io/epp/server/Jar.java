package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.RealParts;
import io.grpc.ManagedChannel;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.netty.NettyChannelBuilder;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** {@code epp.jar}, copied away from the build and run as a user would. It knows no cluster but the one it is given. */
public final class Jar implements AutoCloseable {
    final Process process;

    private final Path out;
    private final Path err;

    /** The heap is a size; or else {@code limit:SIZE}, for the shipped options in a container of that size. */
    public Jar(Path folder, String heap, Map<String, String> environment, List<String> arguments) throws IOException {
        if (!Files.exists(folder.resolve("epp.jar"))) {
            Files.copy(RealParts.repository().resolve("epp-server/target/epp.jar"), folder.resolve("epp.jar"));
        }
        out = Files.createTempFile(folder, "out", "");
        err = Files.createTempFile(folder, "err", "");
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        List<String> command = new ArrayList<>(List.of(java, "-XX:+ExitOnOutOfMemoryError", "-Duser.home=" + folder));
        command.addAll(
                heap.startsWith("limit:")
                        ? List.of(
                                "@" + RealParts.repository().resolve("deploy/jvm.options"),
                                "-XX:MaxRAM=" + heap.substring("limit:".length()))
                        : List.of("-Xmx" + heap));
        command.addAll(List.of("-jar", "epp.jar"));
        command.addAll(arguments);
        var builder = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectOutput(out.toFile())
                .redirectError(err.toFile());
        builder.environment().keySet().removeIf(name -> name.startsWith("KUBE"));
        builder.environment().putAll(environment);
        process = builder.start();
    }

    /** The flags, then those that move every port to a free one on loopback. */
    public static List<String> onLoopback(List<String> flags) {
        return Stream.concat(flags.stream(), TestPicker.LOOPBACK.stream()).toList();
    }

    /** Waits for the end, which must be a success, and gives the standard output. */
    public String result() throws Exception {
        assertThat(process.waitFor()).as(err()).isZero();
        return out();
    }

    String out() throws IOException {
        return Files.readString(out);
    }

    public String err() throws IOException {
        return Files.readString(err);
    }

    /** Waits for the first log line whose message starts so. */
    public JsonNode logged(String message) throws Exception {
        eventually(() -> assertThat(err()).containsPattern("\"msg\":\"" + message + ".*\\}\n"));
        return JsonMapper.shared()
                .readTree(err().lines()
                        .filter(line -> line.contains("\"msg\":\"" + message))
                        .findFirst()
                        .orElseThrow());
    }

    /** {@code grpcPort}, {@code healthPort} or {@code metricsPort}. */
    public int port(String name) throws Exception {
        return logged("listening").get(name).asInt();
    }

    ManagedChannel plainChannel() throws Exception {
        return NettyChannelBuilder.forAddress("127.0.0.1", port("grpcPort"))
                .usePlaintext()
                .build();
    }

    /** A size from the process's status, such as {@code VmRSS} or its peak {@code VmHWM}. */
    long mebibytes(String field) throws IOException {
        return Files.readAllLines(Path.of("/proc/" + process.pid() + "/status")).stream()
                .filter(line -> line.startsWith(field))
                .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")) / 1024)
                .sum();
    }

    ServingStatus health(String service) throws Exception {
        return TestPicker.health(port("healthPort"), service);
    }

    @Override
    public void close() throws InterruptedException {
        process.destroyForcibly().waitFor();
    }
}
