package io.epp.sim.engine;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.withinPercentage;

import java.util.ArrayList;
import java.util.List;
import java.util.LongSummaryStatistics;
import java.util.SplittableRandom;
import java.util.random.RandomGenerator;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class EngineTest {
    /** Its every double is 0.5. */
    private static final RandomGenerator NO_NOISE = () -> Long.MIN_VALUE;

    private Engine engine = new Engine(EngineModel.DENSE_8B, NO_NOISE, null);
    private int steps;

    private final class Probe implements Job.Listener {
        final Job job;
        int cachedTokens = -1;
        int firstTokenStep;
        int finishStep;

        Probe(int text, int promptTokens, int outputTokens) {
            job = engine.submit(new NumberedPrompt(text, promptTokens), 0, outputTokens, this);
        }

        @Override
        public void onAdmitted(int cached) {
            assertThat(cachedTokens).isNegative();
            cachedTokens = cached;
        }

        @Override
        public void onFirstToken() {
            assertThat(firstTokenStep).isZero();
            firstTokenStep = steps;
        }

        @Override
        public void onFinished() {
            assertThat(finishStep).isZero();
            finishStep = steps;
        }
    }

    @Test
    void answerGainsOneTokenEachStep() {
        var request = new Probe(1, 100, 5);

        step();
        step();
        assertThat(engine.generatedTokens(request.job)).isEqualTo(2);
        drain();

        assertThat(request.firstTokenStep).isEqualTo(1);
        assertThat(request.finishStep).isEqualTo(5);
        assertThat(engine.stats()).isEqualTo(new EngineStats(0, 0, 0, 1, 0, 0, 100, 0, 5));
    }

    @Test
    void stepTimeFollowsTheFormula() {
        new Probe(1, 1000, 10);
        assertThat(step()).isEqualTo(6_500_000 + 27_000 * 1000 + 50 * 1000 + 1000 * 500);

        new Probe(2, 200, 10);
        assertThat(step()).isEqualTo(6_500_000 + 27_000 * 201 + 50 * (1001 + 200) + 200 * 100);
        assertThat(step()).isEqualTo(6_500_000 + 27_000 * 2 + 50 * (1002 + 201));
    }

    @Test
    void noiseSpansATenthEitherWay() {
        engine = new Engine(new EngineModel(1000, 0, 0, 0, 6400, 0, 6400, 8192, 256), new SplittableRandom(1), null);
        new Probe(1, 1, 5000);

        var times = new LongSummaryStatistics();
        while (engine.hasWork()) {
            times.accept(step());
        }

        assertThat(List.of(times.getMin(), times.getMax())).containsExactly(900L, 1100L);
    }

    @Test
    void largerModelPrefillsAtThePublishedRate() {
        engine = new Engine(EngineModel.DENSE_32B, NO_NOISE, null);
        new Probe(1, 8192, 1);

        assertThat(8192 * 1e9 / step()).isCloseTo(15_928, withinPercentage(1));
    }

    @Test
    void longPrefillIsSplitAndDelaysLaterArrivalsButNotDecoding() {
        var decoding = new Probe(1, 10, 4);
        step();
        var first = new Probe(2, 20_000, 1);
        var second = new Probe(3, 10, 1);

        step();
        assertThat(engine.stepTokens()).isEqualTo(8192);
        assertThat(engine.stats().waiting()).isEqualTo(1);
        drain();

        assertThat(List.of(decoding.finishStep, first.firstTokenStep, second.firstTokenStep))
                .containsOnly(4);
    }

    @Test
    void requestsPastTheSequenceLimitWait() {
        for (int i = 0; i < 260; i++) {
            new Probe(i, 10, 2);
        }

        step();

        assertThat(engine.stats().running()).isEqualTo(256);
        assertThat(engine.stats().waiting()).isEqualTo(4);
    }

    @Test
    void onlyFullBlocksAreReusedAndTheLastTokenNever() {
        assertThat(served(1, 200).cachedTokens).isZero();
        assertThat(served(1, 200).cachedTokens).isEqualTo(192);
        assertThat(served(1, 192).cachedTokens).isEqualTo(128);
        assertThat(served(1, 1000).cachedTokens).isEqualTo(192);
    }

    @Test
    void runningRequestsShareAPrefixEvenInTheirFirstStep() {
        withKvBlocks(100);
        new Probe(1, 650, 5);
        var twin = new Probe(1, 650, 5);

        step();

        assertThat(twin.cachedTokens).isEqualTo(640);
        assertThat(engine.stats().kvUsage()).isEqualTo(0.12);
    }

    @Test
    void evictionTakesTheTailOfTheLeastRecentlyUsedPrompt() {
        withKvBlocks(10);
        served(1, 4 * 64 + 1);
        served(2, 4 * 64 + 1);
        served(1, 4 * 64 + 1);

        served(3, 3 * 64);

        assertThat(served(2, 4 * 64 + 1).cachedTokens).isEqualTo(3 * 64);
    }

    @Test
    void youngestRequestIsPreemptedWhenMemoryRunsOutAndResumesLater() {
        withKvBlocks(6);
        var older = new Probe(1, 128, 200);
        var younger = new Probe(2, 128, 200);

        drain();

        assertThat(older.finishStep).isEqualTo(200);
        assertThat(younger.finishStep).as("65 tokens before the preemption").isEqualTo(200 + 135);
        assertThat(engine.stats()).isEqualTo(new EngineStats(0, 0, 0, 2, 0, 1, 256, 0, 400));
    }

    @Test
    void abortedRequestFreesItsMemoryAndHearsNoMore() {
        var request = new Probe(1, 1000, 1);
        engine.beginStep();

        engine.abort(request.job);
        engine.abort(request.job);
        steps++;
        engine.endStep();

        assertThat(request.firstTokenStep).isZero();
        assertThat(engine.stats()).isEqualTo(new EngineStats(0, 0, 0, 0, 1, 0, 1000, 0, 0));
    }

    @Test
    void requestThatCanNeverFitIsRefused() {
        withKvBlocks(10);

        assertThatIllegalArgumentException()
                .isThrownBy(() -> new Probe(1, 600, 41))
                .withMessageContaining("at most 640");
        var largest = new Probe(1, 600, 40);
        drain();

        assertThat(largest.finishStep).isEqualTo(40);
    }

    @Property(seed = "7", tries = 200)
    void everyRequestEndsAndAllMemoryReturnsUnderPressureAndAborts(@ForAll long seed) {
        var random = new SplittableRandom(seed);
        engine = new Engine(new EngineModel(1, 0, 0, 1, 20 * 64, 0, 20 * 64, 200, 6), random, null);
        var requests = new ArrayList<Probe>();

        while (requests.size() < 40 || engine.hasWork()) {
            if (requests.size() < 40 && random.nextInt(10) == 0) {
                requests.add(new Probe(random.nextInt(4), random.nextInt(1, 700), random.nextInt(1, 400)));
            }
            engine.beginStep();
            if (!requests.isEmpty() && random.nextInt(100) == 0) {
                engine.abort(requests.get(random.nextInt(requests.size())).job);
            }
            steps++;
            engine.endStep();
            assertThat(engine.stats().kvUsage()).isBetween(0.0, 1.0);
        }

        EngineStats stats = engine.stats();
        assertThat(stats.kvUsage()).isZero();
        assertThat(stats.finished() + stats.aborted()).isEqualTo(40);
        assertThat(stats.generatedTokens())
                .isEqualTo(requests.stream()
                        .mapToLong(request -> engine.generatedTokens(request.job))
                        .sum());
        assertThat(requests)
                .filteredOn(request -> request.finishStep > 0)
                .hasSize((int) stats.finished())
                .allMatch(request -> engine.generatedTokens(request.job) == request.job.outputTokens);
    }

    private void withKvBlocks(int blocks) {
        engine = new Engine(EngineModel.DENSE_8B.withKvTokens(blocks * 64), NO_NOISE, null);
    }

    private Probe served(int text, int promptTokens) {
        var request = new Probe(text, promptTokens, 1);
        drain();
        return request;
    }

    private long step() {
        long nanos = engine.beginStep();
        steps++;
        engine.endStep();
        return nanos;
    }

    private void drain() {
        while (engine.hasWork()) {
            step();
        }
    }
}
