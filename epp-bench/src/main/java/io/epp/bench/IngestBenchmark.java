package io.epp.bench;

import io.epp.kvevents.wire.DamagedPayloadException;
import io.epp.kvevents.wire.EventDecoder;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Warmup;

/** One operation is one block stored and another removed, in an index of ten million. */
@State(Scope.Benchmark)
@OutputTimeUnit(TimeUnit.SECONDS)
@OperationsPerInvocation(BusyPool.PROMPT_BLOCKS)
@Fork(
        value = 1,
        jvmArgsAppend = {"-Xms2g", "-Xmx2g"})
@Warmup(iterations = 3, time = 1)
@Measurement(iterations = 5, time = 1)
public class IngestBenchmark {
    private final BusyPool pool = new BusyPool();
    private final EncodedBatch encoded = new EncodedBatch(pool.removal, pool.store);

    @Setup
    public void fill() {
        pool.fillTo(BusyPool.FULL_BLOCKS);
    }

    @TearDown
    public void check() {
        pool.checkSteady();
    }

    @Benchmark
    public void indexAlone() {
        pool.apply(pool.nextBatch());
    }

    @Benchmark
    public void decodedFromBytes() throws DamagedPayloadException {
        pool.nextBatch();
        pool.apply(EventDecoder.decode(encoded.refreshed()).events());
    }
}
