package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.RealParts;
import java.io.IOException;
import java.net.Socket;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.testcontainers.DockerClientFactory;
import org.testcontainers.containers.GenericContainer;
import org.testcontainers.images.builder.Transferable;

/** A real Envoy with the shipped config: the one on {@code PATH}, or else the official image on the host's network. */
public final class Envoy implements AutoCloseable {
    private static final String IMAGE = "envoyproxy/envoy:v1.40.2";

    private final List<String> flags;
    private final int port;
    private final AutoCloseable running;

    /** Changes the two ports in {@code config/envoy.yaml}, then applies the edit. */
    public Envoy(int pickerPort, UnaryOperator<String> edit) throws Exception {
        this("envoy.yaml", 1, pickerPort, edit);
    }

    /** The same for another shipped config, with that many worker threads. */
    public Envoy(String file, int workers, int pickerPort, UnaryOperator<String> edit) throws Exception {
        flags = List.of("--concurrency", "" + workers, "--disable-hot-restart", "--log-level", "warn");
        Optional<Path> binary = RealParts.findProgram("envoy");
        RealParts.require(
                binary.isPresent()
                        || (System.getProperty("os.name").equals("Linux")
                                && DockerClientFactory.instance().isDockerAvailable()),
                "there is no envoy on PATH and no Docker on Linux; .ci/run installs Envoy");
        port = RealParts.freePort();
        String config = edit.apply(Files.readString(RealParts.repository().resolve("config/" + file))
                .replace("port_value: 8080}", "port_value: " + port + "}")
                .replace("port_value: 9002}", "port_value: " + pickerPort + "}"));
        running = binary.isPresent() ? run(binary.get(), config) : runContainer(config);
    }

    public URI uri(String path) {
        return URI.create("http://127.0.0.1:" + port + path);
    }

    private AutoCloseable run(Path binary, String config) throws Exception {
        List<String> command = new ArrayList<>(List.of(binary.toString(), "--config-yaml", config));
        command.addAll(flags);
        Path log = Files.createDirectories(Path.of("target", "envoy")).resolve(port + ".log");
        Process process = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        eventually(() -> assertThat(!process.isAlive() || isListening()).isTrue());
        assertThat(process.isAlive())
                .as("Envoy said: %s", Files.readString(log))
                .isTrue();
        return () -> process.destroyForcibly().waitFor();
    }

    private AutoCloseable runContainer(String config) throws Exception {
        GenericContainer<?> container = new GenericContainer<>(IMAGE)
                .withNetworkMode("host")
                .withCopyToContainer(Transferable.of(config), "/etc/envoy/epp.yaml")
                .withCommand("envoy -c /etc/envoy/epp.yaml " + String.join(" ", flags));
        container.start();
        eventually(() -> assertThat(isListening())
                .as("Envoy said: %s", container.getLogs())
                .isTrue());
        return container;
    }

    private boolean isListening() {
        try (var socket = new Socket("127.0.0.1", port)) {
            return socket.isConnected();
        } catch (IOException notYet) {
            return false;
        }
    }

    @Override
    public void close() throws Exception {
        running.close();
    }
}
