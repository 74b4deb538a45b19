package io.epp.sim.engine;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.KvEvent;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import java.util.stream.LongStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class CacheTiersTest {
    private static final Job.Listener DEAF = new Job.Listener() {
        @Override
        public void onFirstToken() {}

        @Override
        public void onFinished() {}
    };

    /** A step takes 1,000 ns, and 100 more for each token that it computes. */
    private static EngineModel model(int gpuBlocks, int cpuBlocks) {
        return new EngineModel(1000, 100, 0, 0, gpuBlocks * 64, cpuBlocks * 64, 1 << 20, 300, 6);
    }

    @Test
    void cpuHitCostsMoreThanAGpuHitAndLessThanComputing() {
        var engine = new Engine(model(5, 20), () -> Long.MIN_VALUE, null);

        long computed = serve(engine, 1, 0);
        long onGpu = serve(engine, 1, 0);
        serve(engine, 2, 0);
        long onCpu = serve(engine, 1, 0);

        assertThat(List.of(computed, onGpu, onCpu)).containsExactly(1000 + 257 * 100L, 1100L, 1100 + 256 * 20L);
        assertThat(engine.stats().cachedTokens()).isEqualTo(2 * 256);
    }

    @Test
    void receivedTokensAreNotComputedButAreCachedAfterwards() {
        var engine = new Engine(model(5, 0), () -> Long.MIN_VALUE, null);

        assertThat(serve(engine, 1, 257)).isEqualTo(1100);
        assertThat(serve(engine, 1, 0)).isEqualTo(1100);
    }

    @Test
    void resetWaitsForRunningJobsAndThenEmptiesEveryTier() {
        List<KvEvent> events = new ArrayList<>();
        var engine = new Engine(model(5, 20), new SplittableRandom(1), events::addAll);
        serve(engine, 1, 0);
        engine.submit(new NumberedPrompt(2, 257), 0, 1, DEAF);

        engine.beginStep();
        assertThat(engine.resetCache()).isFalse();
        engine.endStep();
        assertThat(engine.resetCache()).isTrue();

        assertThat(events).doesNotContain(new KvEvent.Cleared());
        serve(engine, 2, 0);
        assertThat(events).contains(new KvEvent.Cleared());
        serve(engine, 1, 0);
        assertThat(engine.stats().cachedTokens()).isZero();
    }

    @Property(seed = "11", tries = 100)
    void eventsTellExactlyWhatIsCachedUnderPressureAndAborts(@ForAll long seed) {
        var random = new SplittableRandom(seed);
        int cpuBlocks = random.nextInt(3) * 7;
        var told = new Told();
        var engine = new Engine(model(20, cpuBlocks), random, batch -> batch.forEach(told::apply));
        List<Job> jobs = new ArrayList<>();

        while (jobs.size() < 40 || engine.hasWork()) {
            if (jobs.size() < 40 && random.nextInt(5) == 0) {
                var prompt = new NumberedPrompt(random.nextInt(5), random.nextInt(1, 900));
                jobs.add(engine.submit(prompt, random.nextInt(2) * random.nextInt(900), random.nextInt(1, 90), DEAF));
            }
            engine.beginStep();
            if (!jobs.isEmpty() && random.nextInt(50) == 0) {
                engine.abort(jobs.get(random.nextInt(jobs.size())));
            }
            engine.endStep();
            int text = random.nextInt(5);
            assertThat(LongStream.range(0, 20).filter(block -> told.gpu.contains(text * 1_000_000L + block)))
                    .hasSize(engine.cachedBlocks(new NumberedPrompt(text, 20 * 64).blocks()));
            assertThat(told.cpu).hasSizeLessThanOrEqualTo(cpuBlocks);
        }

        assertThat(told.cpu).hasSize(cpuBlocks);
    }

    /** How long a prompt of four blocks and one token takes. */
    private static long serve(Engine engine, int text, int receivedTokens) {
        engine.submit(new NumberedPrompt(text, 257), receivedTokens, 1, DEAF);
        long nanos = engine.beginStep();
        engine.endStep();
        return nanos;
    }

    /** A strict subscriber: every event must be news, and must refer only to blocks that it knows. */
    private static final class Told {
        final Set<Long> gpu = new HashSet<>();
        final Set<Long> cpu = new HashSet<>();

        void apply(KvEvent event) {
            if (event instanceof KvEvent.Removed removed) {
                Set<Long> tier = removed.place().equals(EventLog.GPU) ? gpu : cpu;
                Arrays.stream(removed.hashes())
                        .forEach(hash -> assertThat(tier.remove(hash)).isTrue());
                return;
            }
            var stored = (KvEvent.Stored) event;
            long first = stored.hashes()[0];
            boolean offload = stored.place().equals(EventLog.CPU);
            if (offload) {
                assertThat(gpu).contains(first);
                assertThat(stored.tokens()).isEmpty();
            } else {
                long block = first % 1_000_000;
                assertThat(stored.parent()).isEqualTo(block == 0 ? null : first - 1);
                assertThat(block == 0 || gpu.contains(first - 1)).isTrue();
                assertThat(stored.tokens()).hasSize(64 * stored.hashes().length).startsWith((int) (first + 63 * block));
            }
            Arrays.stream(stored.hashes())
                    .forEach(hash -> assertThat((offload ? cpu : gpu).add(hash)).isTrue());
        }
    }
}
