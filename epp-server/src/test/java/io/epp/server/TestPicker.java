package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Clock;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Signal;
import io.epp.datastore.SignalState;
import io.epp.server.cli.ServerOptions;
import io.epp.server.process.PickerServer;
import io.epp.server.support.SetupException;
import io.epp.testing.ManualClock;
import io.grpc.ManagedChannel;
import io.grpc.health.v1.HealthCheckRequest;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.health.v1.HealthGrpc;
import io.grpc.netty.NettyChannelBuilder;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A whole picker on loopback, started from flags, with mock engines and a clock that the test advances. */
final class TestPicker implements AutoCloseable {
    static final List<String> LOOPBACK = List.of(
            "--bind-address=127.0.0.1", "--grpc-port=0", "--grpc-health-port=0", "--metrics-port=0", "--preflight=off");

    /** The config under which a Go picker sent all chat traffic to one rank. */
    static final String THREE_SCORERS =
            config("{type: queue-scorer}, {type: kv-cache-utilization-scorer}, {type: prefix-cache-scorer}");

    final ManualClock clock = new ManualClock();
    final List<MockEngine> engines;
    final PickerServer server;
    final ManagedChannel channel;

    TestPicker(int ranks, String... flags) throws Exception {
        this(engines(ranks), flags);
    }

    /** Plain text, unless the flags say otherwise. */
    TestPicker(List<MockEngine> engines, String... flags) throws Exception {
        this.engines = engines;
        List<String> all = new ArrayList<>(List.of("--secure-serving=false"));
        if (!engines.isEmpty()) {
            all.add("--endpoints="
                    + engines.stream().map(engine -> engine.address.toString()).collect(Collectors.joining(",")));
        }
        all.addAll(List.of(flags));
        server = start(clock, all.toArray(String[]::new));
        channel = NettyChannelBuilder.forAddress("127.0.0.1", server.grpcPort())
                .usePlaintext()
                .build();
    }

    static PickerServer start(Clock clock, String... flags) throws SetupException {
        String[] all = Stream.concat(LOOPBACK.stream(), Stream.of(flags)).toArray(String[]::new);
        return new PickerServer(ServerOptions.of(all).settings(), clock, new SplittableRandom(1));
    }

    static List<MockEngine> engines(int count) throws IOException {
        List<MockEngine> engines = new ArrayList<>();
        while (engines.size() < count) {
            engines.add(new MockEngine("127.0.0.1"));
        }
        return engines;
    }

    static String config(String plugins) {
        return "--config-text={apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, plugins: [" + plugins + "]}";
    }

    GatewayStream open() {
        return new GatewayStream(channel);
    }

    /** A duplex stream whose request has been sent whole. */
    GatewayStream post(String path, String body) {
        return open().headers(path).body(body, true);
    }

    /** Routes the request, answers it, and says which rank got it. */
    int serve(String path, String body) throws Exception {
        GatewayStream stream = post(path, body);
        int rank = rankOf(stream.destination());
        stream.finish();
        return rank;
    }

    String address(int rank) {
        return engines.get(rank).address.toString();
    }

    int rankOf(String address) {
        return engines.stream()
                .map(engine -> engine.address.toString())
                .toList()
                .indexOf(address);
    }

    List<Endpoint> endpoints() {
        return server.datastore().snapshot().endpoints();
    }

    List<Integer> inFlight() {
        return endpoints().stream().map(Endpoint::inFlight).toList();
    }

    void awaitScrapes() throws Exception {
        eventually(() -> assertThat(endpoints())
                .allMatch(endpoint -> endpoint.state(Signal.WAITING, clock.nanos()) == SignalState.FRESH));
    }

    /** Waits until no request holds anything. */
    void awaitIdle() throws Exception {
        eventually(() -> {
            assertThat(inFlight()).allMatch(count -> count == 0);
            assertThat(sum("llm_d_epp_extproc_streams_inflight")).isZero();
            assertThat(sum("llm_d_epp_request_running")).isZero();
            assertThat(sum("epp_held_body_bytes")).isZero();
            assertThat(sum("epp_memory_used_bytes", "arriving") + sum("epp_memory_used_bytes", "unread"))
                    .isZero();
        });
    }

    static ServingStatus health(int port, String service) {
        ManagedChannel plain =
                NettyChannelBuilder.forAddress("127.0.0.1", port).usePlaintext().build();
        try {
            return health(plain, service);
        } finally {
            plain.shutdownNow();
        }
    }

    static ServingStatus health(ManagedChannel channel, String service) {
        return HealthGrpc.newBlockingStub(channel)
                .check(HealthCheckRequest.newBuilder().setService(service).build())
                .getStatus();
    }

    String metricsPage() throws IOException {
        return metricsPage(server.metricsPort());
    }

    static String metricsPage(int port) throws IOException {
        try (InputStream page =
                URI.create("http://127.0.0.1:" + port + "/metrics").toURL().openStream()) {
            return new String(page.readAllBytes(), StandardCharsets.UTF_8);
        }
    }

    /** Today's, as the manual spells them. */
    List<String> seriesNames() throws IOException {
        return metricsPage()
                .lines()
                .filter(line -> line.matches("# TYPE (llm_d_)?epp_.*"))
                .map(line -> line.split(" ")[2].replace("llm_d_epp_", ""))
                .toList();
    }

    /** The samples of exactly that name whose lines contain all the given parts. */
    List<Double> samples(String name, String... closer) throws IOException {
        return metricsPage()
                .lines()
                .filter(line -> line.startsWith(name + "{") || line.startsWith(name + " "))
                .filter(line -> Stream.of(closer).allMatch(line::contains))
                .map(line -> Double.valueOf(line.substring(line.lastIndexOf(' '))))
                .toList();
    }

    double sum(String name, String... closer) throws IOException {
        return samples(name, closer).stream().mapToDouble(value -> value).sum();
    }

    @Override
    public void close() {
        channel.shutdownNow();
        server.close();
        engines.forEach(MockEngine::close);
    }
}
