package io.epp.bench;

import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.api.Request;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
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

/** Finds the longest pick while a pool grows from 8 to 1,000 endpoints, one at a time, with its index kept full. Ignore the time. */
@BenchmarkMode(Mode.SingleShotTime)
@OutputTimeUnit(TimeUnit.SECONDS)
@Fork(1)
@Warmup(iterations = 1)
@Measurement(iterations = 1)
public class GrowthBenchmark {
    private static final int CACHE_TOKENS = 400_000;

    /** The index reaches this at about 400 endpoints, and each later one shrinks every other's share. */
    private static final long INDEX_BYTES = 20 << 20;

    /** JMH reports each field. A pause of the collector stops every thread, wherever it falls, so it is shown apart. */
    @State(Scope.Thread)
    @AuxCounters(AuxCounters.Type.EVENTS)
    public static class Longest {
        public double pickMillis;
        public double pickWithCollectionMillis;
    }

    @Benchmark
    public void from8To1000(Longest longest) throws InvalidDocumentException, NoEndpointException {
        var pool = new PickedPool("default.yaml", CACHE_TOKENS, INDEX_BYTES);
        pool.growTo(8);
        pool.fill(2000);
        for (int endpoints = 9; endpoints <= 1000; endpoints++) {
            pool.growTo(endpoints);
            for (int pick = 0; pick < 55; pick++) {
                Request request = pool.nextRequest(pick % 11 == 0 ? 100_000 : 2000);
                long collections = collections();
                long start = System.nanoTime();
                pool.pick(request);
                double millis = (double) (System.nanoTime() - start) / 1e6;
                if (collections() == collections) {
                    longest.pickMillis = Math.max(longest.pickMillis, millis);
                } else {
                    longest.pickWithCollectionMillis = Math.max(longest.pickWithCollectionMillis, millis);
                }
            }
        }
    }

    private static long collections() {
        return ManagementFactory.getGarbageCollectorMXBeans().stream()
                .mapToLong(GarbageCollectorMXBean::getCollectionCount)
                .sum();
    }
}
