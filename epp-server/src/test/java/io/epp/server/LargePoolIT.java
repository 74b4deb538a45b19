package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.US_ASCII;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.net.Transport;
import io.epp.testing.ApiServer;
import io.epp.testing.RealParts;
import io.grpc.ManagedChannel;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** Replaces every pod of a large pool. {@code -Depp.pods=1000} gives the figures in docs/reference/kubernetes.md. */
class LargePoolIT {
    private static final int PODS = Integer.getInteger("epp.pods", 40);
    private static final int RANKS = 8;

    private final Set<Channel> connections = ConcurrentHashMap.newKeySet();
    private final List<Integer> ports =
            IntStream.range(0, RANKS).mapToObj(rank -> RealParts.freePort()).toList();
    private final Engine engine = new Engine();

    /** Answers every request with a page of vLLM's size, and never closes a connection itself. */
    @ChannelHandler.Sharable
    private final class Engine extends SimpleChannelInboundHandler<ByteBuf> {
        private final String page = MockEngine.IDLE
                + "vllm:latency_seconds_bucket{engine=\"0\",le=\"1.0\",model_name=\"some/model\"} 0.0\n".repeat(560);
        private final byte[] answer =
                ("HTTP/1.1 200 OK\r\ncontent-length: " + page.length() + "\r\n\r\n" + page).getBytes(US_ASCII);

        @Override
        public void channelActive(ChannelHandlerContext context) {
            connections.add(context.channel());
        }

        @Override
        public void channelInactive(ChannelHandlerContext context) {
            connections.remove(context.channel());
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, ByteBuf request) {
            context.writeAndFlush(Unpooled.wrappedBuffer(answer));
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable reset) {
            context.close();
        }
    }

    private List<Channel> startPod(ApiServer api, String namespace, EventLoopGroup loop, int generation, int pod) {
        String ip = "127." + (generation + 10) + "." + pod / 200 + "." + (pod % 200 + 1);
        var server = new ServerBootstrap()
                .group(loop)
                .channel(Transport.serverChannel())
                .childHandler(engine);
        List<Channel> listeners = ports.stream()
                .map(port -> server.bind(ip, port).syncUninterruptibly().channel())
                .toList();
        api.startPod(namespace, "gen" + generation + "-" + pod, ip, Map.of("app", "vllm"));
        return listeners;
    }

    private static double sample(String page, String series) {
        return page.lines()
                .filter(line -> line.startsWith(series))
                .mapToDouble(line -> Double.parseDouble(line.substring(line.lastIndexOf(' '))))
                .sum();
    }

    private static String awaitAllFresh(Jar jar, String absentName) throws Exception {
        String[] page = new String[1];
        eventually(() -> {
            Thread.sleep(PODS);
            page[0] = TestPicker.metricsPage(jar.port("metricsPort"));
            assertThat(sample(page[0], "llm_d_epp_ready_endpoints")).isEqualTo(PODS * RANKS);
            assertThat(sample(page[0], "epp_signal_endpoints{signal=\"waiting\",state=\"fresh\"}"))
                    .isEqualTo(PODS * RANKS);
            assertThat(page[0].contains(absentName))
                    .as("a series of %s remains", absentName)
                    .isFalse();
        });
        return page[0];
    }

    private static void report(String when, long since, String page) {
        System.out.printf(
                "%s: %.1f s, RSS %.0f MiB, CPU %.1f s, %.0f descriptors, %d series, scrape interval %.2f s%n",
                when,
                (System.nanoTime() - since) / 1e9,
                sample(page, "process_resident_memory_bytes") / (1 << 20),
                sample(page, "process_cpu_seconds_total"),
                sample(page, "process_open_fds"),
                page.lines().count(),
                sample(page, "epp_scrape_interval_seconds"));
    }

    @Test
    @Timeout(value = 15, unit = TimeUnit.MINUTES)
    void rollingReplacementLeaksNoEndpointConnectionOrSeries(@TempDir Path folder) throws Exception {
        RealParts.require(System.getProperty("os.name").equals("Linux"), "only Linux has all of 127.0.0.0/8");
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        EventLoopGroup loop = Transport.newLoops("engines", 1);
        List<List<Channel>> old = new ArrayList<>();
        for (int pod = 0; pod < PODS; pod++) {
            old.add(startPod(api, namespace, loop, 0, pod));
        }
        List<String> flags = List.of(
                "--kubeconfig=" + api.adminKubeconfig(),
                "--pool-namespace=" + namespace,
                "--endpoint-selector=app=vllm",
                "--endpoint-target-ports=" + ports.stream().map(String::valueOf).collect(Collectors.joining(",")),
                "--metrics-endpoint-auth=false",
                "--secure-serving=false");
        long start = System.nanoTime();
        try (var jar = new Jar(folder, "256m", Map.of(), Jar.onLoopback(flags))) {
            eventually(() -> assertThat(jar.health("readiness")).isEqualTo(ServingStatus.SERVING));
            System.out.printf("ready: %.1f s%n", (System.nanoTime() - start) / 1e9);
            report("all fresh", start, awaitAllFresh(jar, "gen1-"));
            ManagedChannel channel = jar.plainChannel();

            start = System.nanoTime();
            for (int pod = 0; pod < PODS; pod++) {
                startPod(api, namespace, loop, 1, pod);
                api.admin()
                        .pods()
                        .inNamespace(namespace)
                        .withName("gen0-" + pod)
                        .delete();
                old.get(pod).forEach(Channel::close);
                GatewayStream request = new GatewayStream(channel).headers(GatewayStream.COMPLETIONS);
                assertThat(request.body(GatewayStream.completion((pod + " ").repeat(500)), true)
                                .destination())
                        .isNotEmpty();
                request.finish();
            }
            channel.shutdownNow();

            String page = awaitAllFresh(jar, "gen0-");
            report("replaced", start, page);
            assertThat(sample(page, "epp_scrape_interval_seconds")).isGreaterThanOrEqualTo(PODS * RANKS / 2000.0);
            eventually(() -> assertThat(connections.stream()
                            .collect(Collectors.groupingBy(
                                    open -> ((InetSocketAddress) open.localAddress())
                                            .getHostString()
                                            .substring(0, 6),
                                    Collectors.counting())))
                    .isEqualTo(Map.of("127.11", (long) PODS * RANKS)));
        } finally {
            Transport.shutDown(loop);
        }
    }
}
