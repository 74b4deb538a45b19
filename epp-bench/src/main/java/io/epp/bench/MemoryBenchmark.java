package io.epp.bench;

import java.lang.management.ManagementFactory;
import java.lang.management.MemoryMXBean;
import java.lang.ref.Reference;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.AuxCounters;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** Measures the live heap of an index whose ranks share no block, which is its dearest case. Ignore the time. */
@BenchmarkMode(Mode.SingleShotTime)
@OutputTimeUnit(TimeUnit.SECONDS)
@Fork(
        value = 1,
        jvmArgsAppend = {"-Xms2g", "-Xmx2g", "-XX:MarkSweepDeadRatio=0"})
@Warmup(iterations = 0)
@Measurement(iterations = 1)
public class MemoryBenchmark {
    /** JMH reports each field. */
    @State(Scope.Thread)
    @AuxCounters(AuxCounters.Type.EVENTS)
    public static class Heap {
        public double bytesPerBlockOnceFilled;
        public double bytesPerBlockAfterTurnover;
        public double kilobytesOnceRanksLeft;
    }

    @Benchmark
    public void tenMillionBlocks(Heap heap) {
        var pool = new BusyPool();
        long empty = liveBytes();
        pool.fillTo(BusyPool.FULL_BLOCKS);
        heap.bytesPerBlockOnceFilled = (liveBytes() - empty) / (double) pool.index.size();
        for (int i = 0; i < 2 * BusyPool.FULL_BLOCKS / BusyPool.PROMPT_BLOCKS; i++) {
            pool.apply(pool.nextBatch());
        }
        pool.checkSteady();
        heap.bytesPerBlockAfterTurnover = (liveBytes() - empty) / (double) pool.index.size();
        pool.ranks.forEach(pool.index::forget);
        try {
            heap.kilobytesOnceRanksLeft = (liveBytes() - empty) / 1000.0;
        } finally {
            Reference.reachabilityFence(pool);
        }
    }

    private static long liveBytes() {
        MemoryMXBean memory = ManagementFactory.getMemoryMXBean();
        memory.gc();
        return memory.getHeapMemoryUsage().getUsed();
    }
}
