package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.support.Closer;
import io.epp.sim.events.EventSettings;
import io.epp.sim.pod.Fault;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.testing.ApiServer;
import io.epp.testing.RealParts;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.CountDownLatch;

/** Envoy, two active replicas in 512 MiB each, Valkey, the API server and simulated pods; and ways to break each. */
final class SoakRig implements AutoCloseable {
    static final int MAX_BODY_BYTES = 2 << 20;
    private static final int PODS = 4;

    /** The requests that may fail: those open in that time, and if it has an address, sent there. */
    record Outage(long from, long to, String ip) {}

    final List<Outage> outages = new CopyOnWriteArrayList<>();
    final List<Jar> replicas = new CopyOnWriteArrayList<>();
    final int envoyPort;

    private final Closer closer = new Closer();
    private final Path folder;
    private final ApiServer api = ApiServer.shared();
    private final String namespace = api.newNamespace();
    private final Valkey valkey = closer.own(new Valkey());
    private final int enginePort = RealParts.freePort();
    private final int eventPort = RealParts.freePort();
    private final int replayPort = RealParts.freePort();
    private final List<Integer> grpcPorts = List.of(RealParts.freePort(), RealParts.freePort());
    private final Deque<SimulatedPod> pods = new ArrayDeque<>();
    /** It stays in the pool throughout, and shows the faults of an engine. */
    private final SimulatedPod faulty;

    private int podsMade;

    SoakRig(Path folder) throws Exception {
        this.folder = folder;
        closer.<AutoCloseable>own(() -> pods.forEach(SimulatedPod::close));
        try {
            while (pods.size() < PODS) {
                addPod();
            }
            faulty = closer.own(pods.remove());
            replicas.addAll(List.of(startReplica(0), startReplica(1)));
            for (Jar replica : replicas) {
                awaitReady(replica);
            }
            envoyPort = closer.own(new Envoy(grpcPorts.get(0), this::forTwoPickers))
                    .uri("/")
                    .getPort();
        } catch (Exception | Error e) {
            closer.close();
            throw e;
        }
    }

    /** With a drain, so no request may fail. */
    void replacePod() throws Exception {
        addPod();
        SimulatedPod oldest = pods.remove();
        delete(oldest.addresses().get(0).ip());
        Thread.sleep(2000);
        eventually(() -> assertThat(oldest.stats()).allMatch(stats -> stats.running() + stats.waiting() == 0));
        Thread.sleep(1000);
        oldest.close();
    }

    /** The pod stays Ready, and its publisher comes back counting from 0. */
    void restartEngine() throws Exception {
        long from = System.nanoTime();
        SimulatedPod crashed = pods.remove();
        String ip = crashed.addresses().get(0).ip();
        crashed.close();
        Thread.sleep(3000);
        pods.add(startEngine(ip));
        outages.add(new Outage(from, System.nanoTime(), ip));
    }

    void hangEngine() throws Exception {
        long from = System.nanoTime();
        String ip = nextIp();
        try (var engine = new MockEngine(ip, enginePort)) {
            engine.answer = exchange -> MockEngine.await(new CountDownLatch(1));
            api.startPod(namespace, nameOf(ip), ip, Map.of("app", "soak"));
            eventually(() ->
                    assertThat(engine.seen).anyMatch(seen -> seen.headers().containsKey("x-request-id")));
            engine.metrics = null;
            Thread.sleep(6000);
            delete(ip);
        }
        outages.add(new Outage(from, System.nanoTime(), ip));
    }

    /** It may run beside the other faults. */
    void breakEngine(Fault fault, Duration duration) throws Exception {
        long from = System.nanoTime();
        faulty.setFault(fault);
        Thread.sleep(duration.toMillis());
        faulty.setFault(Fault.NONE);
        if (fault != Fault.METRICS_HANG) {
            outages.add(new Outage(
                    from, System.nanoTime(), faulty.addresses().get(0).ip()));
        }
    }

    void killStore() throws Exception {
        valkey.close();
        Thread.sleep(4000);
        valkey.start();
    }

    void killApiServer() throws Exception {
        api.killFor(Duration.ofSeconds(3));
    }

    /** Always the second, so that the first shows how memory behaves over the whole run. */
    void killReplica() throws Exception {
        long from = System.nanoTime();
        assertThat(replicas.get(1).process.isAlive()).as(replicas.get(1).err()).isTrue();
        replicas.get(1).close();
        // Envoy needs a health check to notice.
        outages.add(new Outage(from, System.nanoTime() + Duration.ofSeconds(5).toNanos(), ""));
        Thread.sleep(2000);
        replicas.set(1, startReplica(1));
        awaitReady(replicas.get(1));
    }

    static String get(Jar replica, String path) throws Exception {
        return new HttpCaller(replica.port("metricsPort")).get(path).body();
    }

    private void addPod() throws IOException {
        String ip = nextIp();
        pods.add(startEngine(ip));
        api.startPod(namespace, nameOf(ip), ip, Map.of("app", "soak"));
    }

    private void delete(String ip) throws Exception {
        api.admin().pods().inNamespace(namespace).withName(nameOf(ip)).delete();
        for (Jar replica : replicas) {
            eventually(() -> assertThat(get(replica, "/debug/endpoints"))
                    .contains("127.9.")
                    .doesNotContain(ip + ":"));
        }
    }

    private String nextIp() {
        return "127.9." + podsMade / 250 + "." + (1 + podsMade++ % 250);
    }

    private static String nameOf(String ip) {
        return "pod-" + ip.replace('.', '-');
    }

    private SimulatedPod startEngine(String ip) throws IOException {
        return SimulatedPod.start(PodSettings.builder()
                .bindAddress(ip)
                .firstPort(enginePort)
                .speed(5)
                .streamInterval(8)
                .events(EventSettings.bind(eventPort).withReplay(replayPort))
                .build());
    }

    private Jar startReplica(int number) throws IOException {
        List<String> flags = new ArrayList<>(TestPicker.LOOPBACK);
        flags.addAll(List.of(
                "--grpc-port=" + grpcPorts.get(number),
                "--preflight=warn",
                "--kubeconfig=" + api.adminKubeconfig(),
                "--pool-namespace=" + namespace,
                "--endpoint-selector=app=soak",
                "--endpoint-target-ports=" + enginePort,
                "--metrics-endpoint-auth=false",
                "--kv-events-port=" + eventPort,
                "--kv-events-replay-port=" + replayPort,
                "--max-body-size=" + MAX_BODY_BYTES,
                valkey.flag()));
        return closer.own(new Jar(folder, "limit:512m", Map.of(), flags));
    }

    private static void awaitReady(Jar replica) throws Exception {
        eventually(() -> assertThat(replica.health("readiness")).isEqualTo(ServingStatus.SERVING));
    }

    private String forTwoPickers(String config) {
        return config.replace("      load_assignment:\n", """
                          health_checks:
                            - {timeout: 20s, interval: 0.5s, no_traffic_interval: 0.5s, unhealthy_threshold: 1, healthy_threshold: 1,
                               grpc_health_check: {service_name: readiness}}
                          load_assignment:
                    """)
                .replace(
                        "- lb_endpoints:\n",
                        "- lb_endpoints:\n              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: "
                                + grpcPorts.get(1) + "}}}\n")
                .replace(
                        "route_config:\n",
                        "route_config:\n                  response_headers_to_add: [{header: {key: x-picked, value: \"%REQ(x-gateway-destination-endpoint)%\"}},"
                                + " {header: {key: x-last-tried, value: \"%UPSTREAM_REMOTE_ADDRESS%\"}},"
                                + " {header: {key: x-attempts, value: \"%UPSTREAM_REQUEST_ATTEMPT_COUNT%\"}}]\n");
    }

    @Override
    public void close() {
        closer.close();
    }
}
