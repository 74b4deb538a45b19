package io.epp.bench;

import io.epp.datastore.Endpoint;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.Place;
import io.epp.kvevents.TierWeights;
import io.epp.kvevents.TokenChain;
import io.epp.kvevents.precise.PreciseIndex;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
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
import org.openjdk.jmh.annotations.TearDown;
import org.openjdk.jmh.annotations.Warmup;

/** Scores a 100,000-token prompt on 100 ranks, in an index that holds ten million other blocks. */
@State(Scope.Benchmark)
@BenchmarkMode(Mode.SampleTime)
@OutputTimeUnit(TimeUnit.MICROSECONDS)
@Fork(
        value = 1,
        jvmArgsAppend = {"-Xms2g", "-Xmx2g"})
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 3, time = 1)
public class LookupBenchmark {
    /** Who holds the prompt. */
    public enum Holders {
        /** Every rank has all of it on the GPU. */
        ALL,
        /** Each rank has a different length of it on the CPU, and the first half of that on the GPU too. */
        MIXED
    }

    /** What else the processor is doing. */
    public enum Conditions {
        WARM,
        /** Its caches are flushed before each lookup. */
        COLD,
        /** Another thread ingests as fast as it can. */
        INGESTING
    }

    private static final int BLOCKS = 100_000 / BusyPool.BLOCK_SIZE;

    @Param
    public Holders holders = Holders.ALL;

    @Param
    public Conditions conditions = Conditions.WARM;

    private final BusyPool pool = new BusyPool();
    private final int[] tokens = BusyPool.tokens(2, BLOCKS * BusyPool.BLOCK_SIZE);
    private final long[] keys = TokenChain.keysOf(tokens);
    private final long[] largerThanTheCaches = new long[(128 << 20) / Long.BYTES];
    private CompletableFuture<Void> ingest = CompletableFuture.completedFuture(null);
    private volatile boolean isOver;

    @Setup
    public void fill() {
        pool.fillTo(BusyPool.FULL_BLOCKS);
        double expected = 0;
        for (int i = 0; i < pool.ranks.size(); i++) {
            int onCpu = holders == Holders.ALL ? 0 : BLOCKS * (i + 1) / pool.ranks.size();
            int onGpu = holders == Holders.ALL ? BLOCKS : onCpu / 2;
            List<KvEvent> stores = List.of(head(onGpu, BusyPool.GPU), head(onCpu, new Place("CPU", 0, null)));
            pool.index.apply(pool.ranks.get(i), BusyPool.MODEL, stores);
            expected += onGpu + Math.max(0, onCpu - onGpu) * TierWeights.DEFAULT.cpu();
        }
        // Also has the lookup compiled, which the few cold ones would not.
        for (int i = 0; i < 5000; i++) {
            if (lookup() != expected) {
                throw new IllegalStateException("the scores add up to " + lookup() + ", not " + expected);
            }
        }
        if (conditions == Conditions.INGESTING) {
            ingest = CompletableFuture.runAsync(() -> {
                while (!isOver) {
                    pool.apply(pool.nextBatch());
                }
            });
        }
    }

    @Setup(Level.Invocation)
    public void flushCaches() {
        for (int i = 0; conditions == Conditions.COLD && i < largerThanTheCaches.length; i += 8) {
            largerThanTheCaches[i]++;
        }
    }

    @TearDown
    public void stop() {
        isOver = true;
        ingest.join();
    }

    @Benchmark
    public double lookup() {
        PreciseIndex.Matches matches = pool.index.lookup(BusyPool.MODEL, false, "", keys, TierWeights.DEFAULT);
        double sum = 0;
        for (Endpoint rank : pool.ranks) {
            sum += matches.weighted(rank);
        }
        return sum;
    }

    private KvEvent head(int blocks, Place place) {
        long[] hashes = new Random(3).longs(blocks).toArray();
        return BusyPool.stored(hashes, Arrays.copyOf(tokens, blocks * BusyPool.BLOCK_SIZE), place);
    }
}
