package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.support.Closer;
import io.epp.testing.ApiServer;
import io.epp.testing.RealParts;
import java.io.IOException;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

/** One picker for many InferencePools, on a real API server behind real Envoy. {@code -Depp.fleetSeconds=30} gives the figures in docs/tasks/pools.md. */
class FleetIT {
    private static final int POOLS = 50;
    private static final int PODS = 4;
    private static final int SECONDS = Integer.getInteger("epp.fleetSeconds", 1);
    private static final int REQUESTS_A_SECOND = 50;

    /** The last pools are removed and added again in each round. */
    private static final int CHURNED = 10;

    @TempDir
    Path folder;

    private final Closer closer = new Closer();
    private final List<Integer> ports =
            Stream.generate(RealParts::freePort).distinct().limit(POOLS).toList();
    private final Random random = new Random(18);

    @AfterEach
    void stop() {
        closer.close();
    }

    static String poolText(String name, int targetPort, int pickerPort) {
        return """
    apiVersion: inference.networking.k8s.io/v1
    kind: InferencePool
    metadata: {name: %s, labels: {fleet: ours}}
    spec:
      selector: {matchLabels: {pool: %1$s}}
      targetPorts: [{number: %d}]
      endpointPickerRef: {name: epp, port: {number: %d}}
    """.formatted(name, targetPort, pickerPort);
    }

    /** As a gateway does it: each pool has a route, which asks the picker's port that the pool names. */
    private String withARouteForEachPool(String config) {
        String cluster = config.substring(config.indexOf("    - name: picker\n"));
        var routes = new StringBuilder();
        var clusters = new StringBuilder();
        for (int pool = 0; pool < POOLS; pool++) {
            routes.append(
                    ("\n                        - {match: {prefix: /, headers: [{name: x-pool, string_match: {exact: '%d'}}]}, route: {cluster: picked_endpoint}, typed_per_filter_config: {envoy.filters.http.ext_proc: "
                                    + "{'@type': type.googleapis.com/envoy.extensions.filters.http.ext_proc.v3.ExtProcPerRoute, overrides: {grpc_service: {envoy_grpc: {cluster_name: picker%1$d}}}}}}")
                            .formatted(pool));
            clusters.append(cluster.replace("name: picker", "name: picker" + pool)
                    .replaceFirst("port_value: \\d+", "port_value: " + ports.get(pool)));
        }
        return config.replaceFirst(" routes:", "$0" + routes) + clusters;
    }

    /** Sends for that long at a steady rate. Only pools from {@code steady} on may fail, and none may be answered by another's pod. */
    private void send(HttpCaller gateway, int pools, int steady, int seconds) throws Exception {
        long start = System.nanoTime();
        for (int i = 0; i < seconds * REQUESTS_A_SECOND; i++) {
            int pool = i % pools;
            HttpResponse<String> answer = gateway.post(
                    GatewayStream.COMPLETIONS,
                    ModelEngines.ask("model-" + pool, (random.nextInt() + " ").repeat(800)),
                    "x-pool",
                    "" + pool);
            if (pool < steady || answer.statusCode() == 200) {
                assertThat(answer.body()).startsWith("{\"pod\":\"127.20." + pool + ".");
            }
            TimeUnit.NANOSECONDS.sleep(start + i * 1_000_000_000L / REQUESTS_A_SECOND - System.nanoTime());
        }
    }

    private static double sum(Jar jar, String series) throws Exception {
        return TestPicker.metricsPage(jar.port("metricsPort"))
                .lines()
                .filter(line -> line.startsWith(series))
                .mapToDouble(line -> Double.parseDouble(line.substring(line.lastIndexOf(' '))))
                .sum();
    }

    private static void awaitPools(Jar jar, int pools) throws Exception {
        eventually(() -> {
            Thread.sleep(200);
            assertThat(sum(jar, "llm_d_epp_ready_endpoints")).isEqualTo(pools * PODS);
        });
    }

    /** After a full collection. */
    private static Map<String, Long> liveObjects(Jar jar) throws Exception {
        Process jcmd = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "jcmd").toString(),
                        "" + jar.process.pid(),
                        "GC.class_histogram")
                .start();
        return jcmd.inputReader()
                .lines()
                .map(line -> line.strip().split(" +"))
                .filter(row -> row.length > 3
                        && row[3].matches("io.epp.*\\.(Pool|Scheduler|Datastore|Endpoint|Metrics|Scraper)"))
                .collect(Collectors.toMap(row -> row[3].replaceFirst(".*\\.", ""), row -> Long.valueOf(row[1])));
    }

    private void measure(String what, Jar jar, HttpCaller gateway, int pools) throws Exception {
        send(gateway, pools, pools, 2 * SECONDS);
        Duration before = jar.process.info().totalCpuDuration().orElseThrow();
        send(gateway, pools, pools, SECONDS);
        System.out.printf(
                "%s: %.2f cores, RSS %d MiB (peak %d), %.0f descriptors%n",
                what,
                jar.process
                                .info()
                                .totalCpuDuration()
                                .orElseThrow()
                                .minus(before)
                                .toMillis()
                        / 1000.0
                        / SECONDS,
                jar.mebibytes("VmRSS"),
                jar.mebibytes("VmHWM"),
                sum(jar, "process_open_fds"));
    }

    @Test
    @Timeout(value = 15, unit = TimeUnit.MINUTES)
    void fiftyPoolsStayApartAndLeaveNothingBehind() throws Exception {
        RealParts.require(System.getProperty("os.name").equals("Linux"), "only Linux has all of 127.0.0.0/8");
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        FleetEngines engines = closer.own(new FleetEngines());
        for (int pool = 0; pool < POOLS; pool++) {
            api.apply(namespace, poolText("p" + pool, engines.port, ports.get(pool)));
            for (int pod = 0; pod < PODS; pod++) {
                api.startPod(namespace, "p" + pool + "-" + pod, engines.start(pool, pod), Map.of("pool", "p" + pool));
            }
        }
        api.apply(namespace, poolText("theirs", engines.port, ports.get(0)).replace("ours", "theirs"));
        var gateway = new HttpCaller(closer.own(new Envoy(ports.get(0), this::withARouteForEachPool))
                .uri("/")
                .getPort());
        List<String> common = List.of(
                "--kubeconfig=" + api.adminKubeconfig(),
                "--pool-namespace=" + namespace,
                "--metrics-endpoint-auth=false",
                "--bind-address=127.0.0.1",
                "--grpc-health-port=0",
                "--metrics-port=0",
                "--grpc-port=" + ports.get(0));
        if (SECONDS > 1) {
            try (Jar one = start("one", common, "--pool-name=p0")) {
                awaitPools(one, 1);
                measure("1 pool", one, gateway, 1);
            }
        }

        Jar jar = closer.own(start("all", common, "--pool-selector=fleet=ours"));
        awaitPools(jar, POOLS);
        eventually(() -> assertThat(sum(jar, "epp_pools{state=\"serving\"}")).isEqualTo(POOLS));
        measure(POOLS + " pools", jar, gateway, POOLS);
        double descriptors = sum(jar, "process_open_fds");
        int steady = POOLS - CHURNED;
        for (int round = 0; round < Math.max(2, SECONDS / 6); round++) {
            for (int pool = steady; pool < POOLS; pool++) {
                api.admin()
                        .resourceList(poolText("p" + pool, engines.port, ports.get(pool)))
                        .inNamespace(namespace)
                        .delete();
            }
            send(gateway, POOLS, steady, 1);
            awaitPools(jar, steady);
            for (int pool = steady; pool < POOLS; pool++) {
                api.apply(namespace, poolText("p" + pool, engines.port, ports.get(pool)));
            }
            send(gateway, POOLS, steady, 1);
            awaitPools(jar, POOLS);
        }
        send(gateway, POOLS, POOLS, 1);

        // Discovery has one datastore of its own, which stays empty.
        eventually(() -> assertThat(liveObjects(jar))
                .containsEntry("Pool", (long) POOLS)
                .containsEntry("Scheduler", (long) POOLS)
                .containsEntry("Metrics", (long) POOLS)
                .containsEntry("Scraper", (long) POOLS)
                .containsEntry("Endpoint", (long) POOLS * PODS)
                .hasEntrySatisfying("Datastore", count -> assertThat(count).isLessThanOrEqualTo(POOLS + 1)));
        eventually(() -> assertThat(sum(jar, "process_open_fds")).isLessThan(descriptors + CHURNED));
        System.out.printf("after the churn: peak RSS %d MiB%n", jar.mebibytes("VmHWM"));
        assertThat(jar.mebibytes("VmHWM")).isLessThan(1024);
        assertThat(jar.err()).doesNotContain("\"level\":\"error\"");
    }

    private Jar start(String name, List<String> common, String pools) throws IOException {
        return new Jar(
                Files.createDirectory(folder.resolve(name)),
                "limit:1g",
                Map.of(),
                Stream.concat(common.stream(), Stream.of(pools)).toList());
    }
}
