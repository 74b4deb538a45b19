package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThatCode;

import io.epp.testing.RealParts;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;

/** A real Valkey on loopback that keeps nothing on disk. */
final class Valkey implements AutoCloseable {
    final int port = RealParts.freePort();
    private final List<String> command = new ArrayList<>();
    private Process process;

    /** The flags may name the port as {@code PORT}. */
    Valkey(String... flags) throws Exception {
        command.addAll(List.of(
                RealParts.program("valkey-server").toString(), "--bind", "127.0.0.1", "--port", "PORT", "--save", ""));
        command.addAll(List.of(flags));
        command.replaceAll(word -> word.equals("PORT") ? Integer.toString(port) : word);
        start();
    }

    String flag() {
        return "--state-url=redis://127.0.0.1:" + port;
    }

    void start() throws Exception {
        process = new ProcessBuilder(command)
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                .start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        eventually(() ->
                assertThatCode(() -> new Socket("127.0.0.1", port).close()).doesNotThrowAnyException());
    }

    @Override
    public void close() throws InterruptedException {
        process.destroyForcibly().waitFor();
    }
}
