package io.epp.bench.process;

import static java.util.concurrent.TimeUnit.SECONDS;

import io.epp.datastore.Address;
import io.epp.datastore.net.Transport;
import io.grpc.ManagedChannel;
import io.grpc.StatusRuntimeException;
import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.netty.GrpcSslContexts;
import io.grpc.netty.NettyChannelBuilder;
import io.netty.channel.EventLoopGroup;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import java.io.IOException;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;

/** A picker started by its command, with the flags that epp and the Go pickers share. Linux only. */
final class PickerProcess implements AutoCloseable {
    private static final Duration LONGEST_START = Duration.ofSeconds(60);
    private static final int GRPC_PORT = 9002;
    private static final int HEALTH_PORT = 9003;

    /** The Go pickers' default policy. */
    private static final String CONFIG = """
            apiVersion: llm-d.ai/v1alpha1
            kind: EndpointPickerConfig
            plugins:
            - {type: file-discovery, parameters: {path: "%s"}}
            - type: queue-scorer
            - type: kv-cache-utilization-scorer
            - type: prefix-cache-scorer
            - type: max-score-picker
            schedulingProfiles:
            - name: default
              plugins:
              - {pluginRef: queue-scorer, weight: 2}
              - {pluginRef: kv-cache-utilization-scorer, weight: 2}
              - {pluginRef: prefix-cache-scorer, weight: 3}
              - {pluginRef: max-score-picker}
            dataLayer:
              discovery: {pluginRef: file-discovery}
            """;

    final EventLoopGroup loop = Transport.newLoops("gateway", 1);
    final ManagedChannel channel;
    final double secondsToReady;
    private final Process process;

    /** Returns once the picker says that it is ready. Its output goes to {@code log}. */
    PickerProcess(String command, Engines engines, boolean tls, List<String> flags, Path log)
            throws IOException, InterruptedException {
        Path endpoints = Files.writeString(log.resolveSibling("endpoints.yaml"), engines.asFile());
        Path config = Files.writeString(log.resolveSibling("config.yaml"), CONFIG.formatted(endpoints));
        List<String> words = new ArrayList<>(List.of(
                "sh",
                "-c",
                "exec " + command + " \"$@\"",
                "picker",
                "--config-file=" + config,
                "--grpc-port=" + GRPC_PORT,
                "--grpc-health-port=" + HEALTH_PORT,
                "--secure-serving=" + tls,
                "--tracing=false",
                "--pool-name=bench",
                "--pool-namespace=default",
                "--v=2"));
        words.addAll(flags);
        NettyChannelBuilder builder = to(GRPC_PORT);
        channel = (tls
                        ? builder.sslContext(GrpcSslContexts.forClient()
                                .trustManager(InsecureTrustManagerFactory.INSTANCE)
                                .build())
                        : builder.usePlaintext())
                .build();
        long start = System.nanoTime();
        process = new ProcessBuilder(words)
                .redirectErrorStream(true)
                .redirectOutput(log.toFile())
                .start();
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
        while (!isReady()) {
            if (!process.isAlive() || System.nanoTime() - start > LONGEST_START.toNanos()) {
                close();
                throw new IOException("\"" + command + "\" did not turn ready; its output is in " + log);
            }
            Thread.sleep(100);
        }
        secondsToReady = (double) (System.nanoTime() - start) / 1e9;
    }

    /** User and system time of all threads, so with compiling and collecting. */
    double cpuSeconds() {
        return cpuSecondsOf(process);
    }

    static double cpuSecondsOf(Process process) {
        return (double) process.info().totalCpuDuration().orElseThrow().toNanos() / 1e9;
    }

    /** The field is {@code VmRSS} for now, or {@code VmHWM} for the most so far. */
    double residentMebibytes(String field) throws IOException {
        return Files.readAllLines(Path.of("/proc/" + process.pid() + "/status")).stream()
                .filter(line -> line.startsWith(field))
                .mapToDouble(line -> Long.parseLong(line.replaceAll("\\D", "")) / 1024.0)
                .sum();
    }

    private NettyChannelBuilder to(int port) {
        return NettyChannelBuilder.forAddress(new Address("127.0.0.1", port).toSocketAddress())
                .eventLoopGroup(loop)
                .channelType(Transport.channel())
                .executor(loop)
                .disableRetry()
                // As in Envoy, the window is large and fixed, so no pings are sent to tune it.
                .flowControlWindow(16 << 20);
    }

    private boolean isReady() {
        ManagedChannel probe = to(HEALTH_PORT).usePlaintext().build();
        // A Go picker can say that it is ready before this port is open.
        try (var socket = new Socket()) {
            socket.connect(new Address("127.0.0.1", GRPC_PORT).toSocketAddress());
            return HealthGrpc.newBlockingStub(probe)
                            .withDeadlineAfter(5, SECONDS)
                            .check(HealthCheckRequest.getDefaultInstance())
                            .getStatus()
                    == HealthCheckResponse.ServingStatus.SERVING;
        } catch (IOException | StatusRuntimeException notListening) {
            return false;
        } finally {
            probe.shutdownNow();
        }
    }

    @Override
    public void close() {
        channel.shutdownNow();
        process.destroyForcibly().onExit().join();
        Transport.shutDown(loop);
    }
}
