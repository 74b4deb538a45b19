package io.epp.bench.process;

import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.file.Path;

/** The Envoy on {@code PATH}, with one worker. Its config must listen on {@link #PORT} of loopback, and dial the picker on 9002. */
final class EnvoyProcess implements AutoCloseable {
    static final int PORT = 8080;

    private static final int LONGEST_START_TENTHS = 300;

    private final Process process;

    /** Returns once Envoy listens. Its output goes to {@code log}. */
    EnvoyProcess(Path config, Path log) throws IOException, InterruptedException {
        process = new ProcessBuilder(
                        "envoy",
                        "-c",
                        config.toString(),
                        "--concurrency",
                        "1",
                        "--disable-hot-restart",
                        "--log-level",
                        "warn")
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        for (int tenths = 0; !isListening(); tenths++) {
            if (!process.isAlive() || tenths > LONGEST_START_TENTHS) {
                close();
                throw new IOException(
                        "Envoy did not listen on port " + PORT + " with " + config + "; its output is in " + log);
            }
            Thread.sleep(100);
        }
    }

    double cpuSeconds() {
        return PickerProcess.cpuSecondsOf(process);
    }

    private static boolean isListening() {
        try (var socket = new Socket(InetAddress.getLoopbackAddress(), PORT)) {
            return socket.isConnected();
        } catch (IOException notYet) {
            return false;
        }
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
