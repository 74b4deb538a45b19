package io.epp.bench;

import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.api.Request;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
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
@Warmup(iterations = 6, time = 1)
@Measurement(iterations = 5, time = 1)
public class PickBenchmark {
    /** Endpoints, the tokens that each caches, and the tokens of a prompt. */
    @Param({"100x400000x2000", "100x400000x100000", "1000x400000x2000", "1000x400000x100000"})
    public String pool = "";

    @Param({"default.yaml", "go-default.yaml"})
    public String config = "";

    private Request request = Request.OPAQUE;
    private int promptTokens;

    @SuppressWarnings("NullAway.Init")
    private PickedPool picked;

    @Setup
    public void fill() throws InvalidDocumentException, NoEndpointException {
        int[] sizes = Stream.of(pool.split("x")).mapToInt(Integer::parseInt).toArray();
        promptTokens = sizes[2];
        picked = new PickedPool(config, sizes[1], 1L << 30);
        picked.growTo(sizes[0]);
        picked.fill(promptTokens);
    }

    @Setup(Level.Invocation)
    public void writeRequest() {
        request = picked.nextRequest(promptTokens);
    }

    @Benchmark
    public void pick() throws NoEndpointException {
        picked.pick(request);
    }
}
