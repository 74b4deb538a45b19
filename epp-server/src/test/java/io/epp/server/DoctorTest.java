package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.Place;
import io.epp.scheduling.api.PluginProvider;
import io.epp.server.cli.EppCommand;
import io.epp.server.cli.GoFlags;
import io.epp.server.support.Closer;
import io.epp.sim.events.EventSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.testing.ApiServer;
import io.epp.testing.CapturedLog;
import io.epp.testing.RealParts;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BiFunction;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import java.util.regex.Pattern;
import java.util.spi.ToolProvider;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.zeromq.SocketType;
import org.zeromq.ZContext;
import org.zeromq.ZMQ;
import picocli.CommandLine;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Each input broken in turn, as the doctor and a running server see it. */
class DoctorTest {
    @TempDir
    Path folder;

    private final Closer closer = new Closer();
    private final CapturedLog log = closer.own(new CapturedLog());
    private String printed;

    @AfterEach
    void stop() {
        closer.close();
    }

    private int doctor(String... flags) {
        var out = new StringWriter();
        CommandLine epp = EppCommand.commandLine().setOut(new PrintWriter(out));
        int status = epp.execute(GoFlags.normalize(
                Stream.concat(Stream.of("doctor", "--listen=0"), Stream.of(flags))
                        .toArray(String[]::new),
                epp.getCommandSpec()));
        printed = out.toString();
        return status;
    }

    private TestPicker server(String... flags) throws Exception {
        return closer.own(new TestPicker(
                0,
                Stream.concat(Stream.of("--preflight=strict", "--metrics-endpoint-auth=false"), Stream.of(flags))
                        .toArray(String[]::new)));
    }

    private void assertBothName(String check, String cause, boolean fails, String... flags) throws Exception {
        TestPicker picker = server(flags);
        eventually(() -> {
            assertThat(doctor(flags)).isEqualTo(fails ? 1 : 0);
            assertThat(printed)
                    .containsPattern(
                            (fails ? "FAIL" : "WARN") + " +" + check + " .*" + Pattern.quote(cause) + ".*\n +Fix: ");
        });
        eventually(() -> assertThat(picker.sum(fails ? "epp_check_failures" : "epp_check_warnings", '"' + check + '"'))
                .isPositive());
        assertThat(log.warnings()).anyMatch(line -> line.startsWith("check " + check) && line.contains(cause));
    }

    private SimulatedPod pod() throws IOException {
        return closer.own(SimulatedPod.start(
                PublishingPool.pod(2, EventSettings.bind(0).withReplay(0)).build()));
    }

    private static String[] flagsFor(SimulatedPod pod, String... more) {
        return Stream.concat(
                        Stream.of(
                                "--endpoints=" + pod.addresses().get(0) + ","
                                        + pod.addresses().get(1),
                                "--kv-events-port=" + pod.events().port(),
                                "--kv-events-replay-port=" + pod.events().replayPort()),
                        Stream.of(more))
                .toArray(String[]::new);
    }

    private static KvEvent stored(int tokens, int blockSize) {
        return stored(1, tokens, blockSize);
    }

    private static KvEvent stored(int blocks, int tokens, int blockSize) {
        return new KvEvent.Stored(
                LongStream.rangeClosed(1, blocks).toArray(),
                null,
                new int[tokens],
                blockSize,
                null,
                null,
                null,
                List.of(),
                Place.UNSPECIFIED,
                null,
                null);
    }

    @Test
    void healthyPoolRaisesNothingEvenUnderTraffic() throws Exception {
        SimulatedPod pod = pod();
        TestPicker picker = server(flagsFor(pod, "--http-port=0"));
        eventually(() -> assertThat(TestPicker.health(picker.server.healthPort(), "readiness"))
                .isEqualTo(ServingStatus.SERVING));
        for (int i = 0; i < 60; i++) {
            new HttpCaller(picker.server.httpPort()).chat(SplitRig.longChat(i / 2, "\"max_tokens\":1,"));
        }

        assertThat(doctor(flagsFor(pod, "--json", "--listen=1m"))).isZero();
        JsonNode report = JsonMapper.shared().readTree(printed);
        assertThat(report.get("checks").findValuesAsString("status"))
                .hasSize(10)
                .containsOnly("pass");
        assertThat(report.at("/endpoints/1/address").asString()
                        + report.at("/endpoints/1/engine").asString())
                .isEqualTo(pod.addresses().get(1) + "vllm");
        picker.server.watchdog().round();
        assertThat(picker.sum("epp_check_failures") + picker.sum("epp_check_warnings"))
                .isZero();
        assertThat(log.warnings()).noneMatch(line -> line.startsWith("check "));
    }

    @Test
    void renamedMetricHoldsAStrictServerBackUntilItIsMended() throws Exception {
        MockEngine engine = closer.own(new MockEngine("127.0.0.1"));
        engine.metrics = MockEngine.page(0, "vllm:kv_use 0");
        TestPicker strict = server("--endpoints=" + engine.address);

        assertBothName("gauges", "vllm:kv_cache_usage_perc", true, "--endpoints=" + engine.address);
        assertThat(printed).contains(engine.address.toString(), "--kv-cache-usage-percentage-metric");
        assertThat(TestPicker.health(strict.server.healthPort(), "readiness")).isEqualTo(ServingStatus.NOT_SERVING);
        assertThat(doctor("--endpoints=" + engine.address, "-kvCacheUsagePercentageMetric", "vllm:kv_use"))
                .isZero();

        engine.metrics = MockEngine.IDLE;
        eventually(() -> assertThat(TestPicker.health(strict.server.healthPort(), "readiness"))
                .isEqualTo(ServingStatus.SERVING));
    }

    @Test
    void deadScrape() throws Exception {
        assertBothName("reachability", "refused", true, "--endpoints=127.0.0.1:" + RealParts.freePort());
    }

    @Test
    void unknownEventEncoding() throws Exception {
        MockEngine engine = closer.own(new MockEngine("127.0.0.1"));
        var context = closer.own(new ZContext());
        ZMQ.Socket socket = context.createSocket(SocketType.PUB);
        int port = socket.bindToRandomPort("tcp://127.0.0.1");
        var sequence = new AtomicLong();
        ScheduledExecutorService publisher = Executors.newSingleThreadScheduledExecutor();
        closer.<AutoCloseable>own(() -> {
            publisher.shutdown();
            publisher.awaitTermination(1, TimeUnit.MINUTES);
        });
        publisher.scheduleWithFixedDelay(
                () -> {
                    socket.sendMore("");
                    socket.sendMore(ByteBuffer.allocate(8)
                            .putLong(sequence.getAndIncrement())
                            .array());
                    socket.send("{\"events\":[]}");
                },
                0,
                20,
                TimeUnit.MILLISECONDS);

        assertBothName(
                "kv_events", "cannot be read", true, "--endpoints=" + engine.address, "--kv-events-port=" + port);
    }

    @Test
    void eventsThatContradictTheirBlockSize() throws Exception {
        SimulatedPod pod = pod();
        pod.events().publish(1, List.of(stored(64, 16)));

        assertBothName("block_size", "64 tokens for 1 blocks of 16", true, flagsFor(pod));
    }

    @Test
    void blockSizeInTheConfigThatIsNotTheEngines() throws Exception {
        String config = TestPicker.config(
                "{type: precise-prefix-cache-producer, parameters: {tokenProcessorConfig: {blockSize: 16}}}, {type: cost-scorer}");

        assertBothName(
                "block_size",
                "the config says blocks of 16 tokens, and the engine has 64",
                false,
                flagsFor(pod(), config));
    }

    @Test
    void fullPreciseIndex() throws Exception {
        SimulatedPod pod = pod();
        pod.events().publish(1, List.of(stored(8000, 8000 * 64, 64)));

        assertBothName("index_size", "the precise index is full", false, flagsFor(pod, "--max-index-size=1MiB"));
        assertThat(printed).contains("raise --max-index-size");
    }

    /** An engine that names a simulated pod's publisher as its own. */
    private MockEngine advertising(SimulatedPod pod, String host) throws IOException {
        MockEngine engine = closer.own(new MockEngine("127.0.0.1"));
        String sources = """
                {"0": {"endpoint": "tcp://%s:%d", "replay_endpoint": "tcp://elsewhere.invalid:%d"}}""".formatted(host, pod.events().port(), pod.events().replayPort());
        engine.answer = exchange -> MockEngine.send(
                exchange,
                exchange.getRequestURI().getPath().equals("/kv_event_sources") ? sources : "{\"tokens\":[1]}");
        return engine;
    }

    @Test
    void advertisedPortsNeedNoFlags() throws Exception {
        SimulatedPod pod = pod();
        pod.events().publish(0, List.of(stored(64, 64)));

        TestPicker picker = server("--endpoints=" + advertising(pod, "*").address, "--kv-events");

        // Only a replay can bring that block.
        eventually(() -> assertThat(picker.sum("epp_kv_index_blocks")).isOne());
        assertThat(log.warnings()).noneMatch(line -> line.contains(":5557"));
    }

    @Test
    void eventPortThatIsNotTheAdvertisedOne() throws Exception {
        SimulatedPod pod = pod();

        assertBothName(
                "kv_events",
                "nothing accepts connections",
                true,
                "--endpoints=" + advertising(pod, "*").address,
                "--kv-events-port=" + RealParts.freePort());
        assertThat(printed).contains("publishes on port " + pod.events().port(), "--kv-events-port");
    }

    @Test
    void eventsThatNothingListensTo() throws Exception {
        SimulatedPod pod = pod();

        assertThat(doctor("--endpoints=" + advertising(pod, "*").address)).isZero();
        assertThat(printed).containsPattern("WARN +kv_events .*" + pod.events().port() + ".*\n +Fix: pass --kv-events");

        assertThat(doctor("--endpoints=" + advertising(pod, "picker").address)).isZero();
        assertThat(printed).contains("kvEventsConfig.zmqEndpoint");
    }

    @Test
    void hangingTokenizer() throws Exception {
        MockEngine render = closer.own(new MockEngine("127.0.0.1"));
        render.answer = exchange -> MockEngine.await(new CountDownLatch(1));
        String config = TestPicker.config("{type: precise-prefix-cache-producer}, {type: cost-scorer}, "
                + "{type: token-producer, parameters: {vllm: {timeout: 200ms, url: 'http://" + render.address + "'}}}");

        assertBothName("tokenizer", "no answer in 200 ms", true, flagsFor(pod(), config));
    }

    @Test
    void engineThatCannotTokenizeIsNamedWhereverItIsListed() throws Exception {
        SimulatedPod pod = pod();
        MockEngine other = closer.own(new MockEngine("127.0.0.1"));
        other.answer = exchange -> MockEngine.send(exchange, 404, "");

        assertBothName(
                "tokenizer",
                other.address + "/tokenize: it answered 404",
                true,
                flagsFor(pod, "--endpoints=" + other.address));
        assertThat(printed).contains("Not called for by these flags and this pool: api, rbac, state_store, roles");
    }

    @Test
    void poolWhereNothingDecodes() throws Exception {
        MockEngine engine = closer.own(new MockEngine("127.0.0.1"));
        Path pool = Files.writeString(
                folder.resolve("pool.yaml"),
                "endpoints: [{address: 127.0.0.1, port: " + engine.address.port()
                        + ", labels: {llm-d.ai/role: prefill}}]");

        assertBothName("roles", "no ready endpoint decodes", true, "--endpoints-file=" + pool);
    }

    @Test
    void thirdPartyPluginIsKnownByWhatItDeclares() throws Exception {
        Path source = Files.writeString(folder.resolve("Acme.java"), """
                import io.epp.datastore.Endpoint;
                import io.epp.scheduling.api.*;
                import java.util.*;

                public class Acme implements PluginProvider, Filter {
                    public List<PluginType<?>> types() { return List.of(PluginType.withoutParameters("acme", Acme::new)); }
                    public List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates) { return candidates; }
                    public Set<Trait> traits() { return Set.of(Trait.READS_LORA_METRICS, Trait.FILTERS_BY_ROLE); }
                }
                """);
        String[] javac = {"-proc:none", "-cp", System.getProperty("java.class.path"), source.toString()};
        assertThat(ToolProvider.findFirst("javac").orElseThrow().run(System.out, System.err, javac))
                .isZero();
        Path plugins = Files.createDirectory(folder.resolve("plugins"));
        try (var jar = new JarOutputStream(Files.newOutputStream(plugins.resolve("acme.jar")))) {
            jar.putNextEntry(new JarEntry("Acme.class"));
            Files.copy(folder.resolve("Acme.class"), jar);
            jar.putNextEntry(new JarEntry("META-INF/services/" + PluginProvider.class.getName()));
            jar.write("Acme".getBytes(StandardCharsets.UTF_8));
        }
        int prefill = closer.own(new MockEngine("127.0.0.1")).address.port();
        int decode = closer.own(new MockEngine("127.0.0.1")).address.port();
        Path pool = Files.writeString(folder.resolve("pool.yaml"), """
                endpoints:
                - {name: p, address: 127.0.0.1, port: %d, labels: {llm-d.ai/role: prefill}}
                - {name: d, address: 127.0.0.1, port: %d, labels: {llm-d.ai/role: decode}}
                """.formatted(prefill, decode));
        String config = "--config-text={apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, plugins: [{type: %s}]}";

        doctor("--plugin-dir=" + plugins, "--endpoints-file=" + pool, config.formatted("queue-scorer"));
        assertThat(printed).contains("no filter by role").doesNotContain("no LoRA data");

        doctor("--plugin-dir=" + plugins, "--endpoints-file=" + pool, config.formatted("acme"));
        assertThat(printed).contains("no LoRA data").doesNotContain("no filter by role");
    }

    @Test
    void missingRbacThenASelectorThatMatchesNothingThenAHealthyCluster() throws Exception {
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        MockEngine engine = closer.own(new MockEngine("127.0.0.11"));
        api.startPod(namespace, "engine", "127.0.0.11", Map.of("app", "a"));
        BiFunction<Path, String, String[]> flags = (kubeconfig, app) -> new String[] {
            "--kubeconfig=" + kubeconfig,
            "--pool-namespace=" + namespace,
            "--endpoint-selector=app=" + app,
            "--endpoint-target-ports=" + engine.address.port()
        };

        assertBothName(
                "rbac",
                "may not list pods in " + namespace,
                true,
                flags.apply(api.kubeconfig(api.tokenOf(namespace, "bare"), api.port()), "a"));
        assertThat(printed).contains("may not create tokenreviews.authentication.k8s.io");
        doctor(
                "--kubeconfig=" + api.kubeconfig(api.tokenOf(namespace, "bare"), api.port()),
                "--pool-namespace=" + namespace,
                "--pool-name=p");
        assertThat(printed).containsPattern("WARN +rbac .*no kind of objective");

        assertBothName("pool", "\"app=typo\" matches 0 pods", true, flags.apply(api.adminKubeconfig(), "typo"));

        assertThat(doctor(Stream.concat(
                                Stream.of(flags.apply(api.adminKubeconfig(), "a")),
                                Stream.of("--pool-name=p", "--ha-enable-leader-election"))
                        .toArray(String[]::new)))
                .isZero();
        assertThat(printed).contains("engine-rank-0", "No check failed");
        assertThat(api.admin().leases().inNamespace(namespace).list().getItems())
                .isEmpty();
    }
}
