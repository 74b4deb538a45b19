package io.epp.bench;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.Explainer;
import io.epp.scheduling.Lease;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.Policy;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.Telemetry;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.log.Logging;
import io.epp.sim.workload.Text;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Level;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** One explained pick, its lookup and its record in the approximate index, with fresh metrics and four requests an endpoint. */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(1)
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 3, time = 1)
public class PickBenchmark {
    private static final int SHARED_TOKENS = 500;
    private static final int NEW_TOKENS = 1500;

    /** Endpoints, and the tokens that each caches. */
    @Param({"100x400000", "1000x40000", "1000x400000"})
    public String pool = "";

    @Param({"default.yaml", "go-default.yaml"})
    public String config = "";

    private final Datastore datastore = new Datastore();
    private final Queue<Lease> open = new ArrayDeque<>();
    private Request request = Request.OPAQUE;
    private int sent;

    @SuppressWarnings("NullAway.Init")
    private Scheduler scheduler;

    /** Until the index is full, so that each pick also evicts. */
    @Setup
    public void fill() throws InvalidDocumentException, NoEndpointException {
        Logging.configure(Logging.WARNINGS_ONLY);
        int endpoints = Integer.parseInt(pool.substring(0, pool.indexOf('x')));
        int tokens = Integer.parseInt(pool.substring(pool.indexOf('x') + 1));
        datastore.replace(
                IntStream.range(0, endpoints)
                        .mapToObj(i ->
                                new EndpointSpec("bench", "engine-" + i, new Address("127.0.0.1", i + 1), Map.of()))
                        .toList(),
                "benchmark");
        var random = new SplittableRandom(1);
        for (Endpoint endpoint : datastore.snapshot().endpoints()) {
            datastore.report(
                    endpoint,
                    new EngineMetrics(random.nextInt(3), random.nextInt(4), random.nextDouble(), 16, tokens, null),
                    0,
                    1);
        }
        Policy policy = new ConfigLoader(1L << 30)
                .load(config, ConfigLoader.shippedText(config))
                .policy();
        scheduler = new Scheduler(policy, datastore, () -> 0, random, Telemetry.NONE);
        while (open.size() < 4 * endpoints) {
            writeRequest();
            open.add(next());
        }
        while (sent < 1.2 * endpoints * tokens / NEW_TOKENS) {
            writeRequest();
            pick();
        }
    }

    /** One of a hundred system prompts, and then text that no endpoint has. */
    @Setup(Level.Invocation)
    public void writeRequest() {
        sent++;
        request = new Request(
                "model",
                "",
                Text.EMPTY
                        .then(sent % 100, SHARED_TOKENS)
                        .then(100 + sent, NEW_TOKENS)
                        .toPrompt(),
                true);
    }

    @Benchmark
    public void pick() throws NoEndpointException {
        open.remove().close();
        open.add(next());
    }

    private Lease next() throws NoEndpointException {
        return scheduler.schedule(request, null, new Explainer(false));
    }
}
