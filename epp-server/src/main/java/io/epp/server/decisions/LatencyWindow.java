package io.epp.server.decisions;

import com.google.common.collect.EvictingQueue;
import com.google.common.math.Quantiles;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.Queue;

/** One of a pool's two latencies over the last minute, with each answer held against its own target. Any thread. */
public final class LatencyWindow {
    private static final int SAMPLES = 1000;

    private enum Count {
        ANSWERS,
        WITH_TARGET,
        MISSED
    }

    private record Sample(long endedAt, double seconds, double target) {}

    /**
     * The counts cover the whole minute, and the times cover its newest 1,000 answers. A time is NaN if there is none.
     *
     * @param missed how many of those with a target took longer than it
     */
    public record Summary(
            long answers,
            long withTarget,
            long missed,
            double p50,
            double p95,
            double lowestTarget,
            double highestTarget) {}

    private final MinuteCounts<Count> counts = new MinuteCounts<>(Count.class);
    private final Queue<Sample> samples = EvictingQueue.create(SAMPLES);

    /** A time that is NaN was not measured and is left out. A target that is NaN was not set. */
    synchronized void add(double seconds, double target, long now) {
        if (Double.isNaN(seconds)) {
            return;
        }
        samples.add(new Sample(now, seconds, target));
        counts.add(Count.ANSWERS, 1, now);
        counts.add(Count.WITH_TARGET, target > 0 ? 1 : 0, now);
        counts.add(Count.MISSED, seconds > target ? 1 : 0, now);
    }

    public Summary summary(long now) {
        List<Sample> recent;
        long answers;
        long withTarget;
        long missed;
        synchronized (this) {
            samples.removeIf(sample -> !MinuteCounts.isRecent(sample.endedAt(), now));
            recent = List.copyOf(samples);
            answers = counts.sum(Count.ANSWERS, now);
            withTarget = counts.sum(Count.WITH_TARGET, now);
            missed = counts.sum(Count.MISSED, now);
        }
        Map<Integer, Double> percentiles = recent.isEmpty()
                ? Map.of()
                : Quantiles.percentiles()
                        .indexes(50, 95)
                        .computeInPlace(
                                recent.stream().mapToDouble(Sample::seconds).toArray());
        DoubleSummaryStatistics targets = recent.stream()
                .mapToDouble(Sample::target)
                .filter(target -> target > 0)
                .summaryStatistics();
        return new Summary(
                answers,
                withTarget,
                missed,
                percentiles.getOrDefault(50, Double.NaN),
                percentiles.getOrDefault(95, Double.NaN),
                targets.getCount() == 0 ? Double.NaN : targets.getMin(),
                targets.getCount() == 0 ? Double.NaN : targets.getMax());
    }
}
