package io.epp.bench;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.yaml.InvalidDocumentException;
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
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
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
    private static final int PROMPTS = 1 << 15;

    @Param({"100", "1000", "10000"})
    public int endpoints;

    @Param({"default.yaml", "go-default.yaml"})
    public String config = "";

    private final Datastore datastore = new Datastore();
    private final Queue<Lease> open = new ArrayDeque<>();
    private final List<Request> requests = new ArrayList<>();
    private int sent;

    @SuppressWarnings("NullAway.Init")
    private Scheduler scheduler;

    /** Prompts of 2,000 tokens, whose first quarter is one of a hundred system prompts. */
    @Setup
    public void fill() throws InvalidDocumentException, NoEndpointException {
        Logging.configure(Logging.WARNINGS_ONLY);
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
                    new EngineMetrics(random.nextInt(3), random.nextInt(4), random.nextDouble(), 16, 400_000, null),
                    0,
                    1);
        }
        Policy policy = new ConfigLoader(1L << 30)
                .load(config, ConfigLoader.shippedText(config))
                .policy();
        scheduler = new Scheduler(policy, datastore, () -> 0, random, Telemetry.NONE);
        for (int i = 0; i < PROMPTS; i++) {
            requests.add(new Request(
                    "model",
                    "",
                    Text.EMPTY.then(i % 100, 500).then(100 + i, 1500).toPrompt(),
                    true));
        }
        while (open.size() < 4 * endpoints) {
            open.add(next());
        }
    }

    @Benchmark
    public void pick() throws NoEndpointException {
        open.remove().close();
        open.add(next());
    }

    private Lease next() throws NoEndpointException {
        return scheduler.schedule(requests.get(sent++ % PROMPTS), null, new Explainer(false));
    }
}
