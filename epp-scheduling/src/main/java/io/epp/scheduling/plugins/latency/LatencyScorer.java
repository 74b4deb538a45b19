package io.epp.scheduling.plugins.latency;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.plugins.latency.PredictedLatencyProducer.Headroom;
import io.epp.scheduling.plugins.support.Require;
import java.util.Collections;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Map;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Scores the best group of endpoints by their headroom. Without predictions it goes by KV usage, queue and prefix. */
public record LatencyScorer(Parameters parameters, PredictedLatencyProducer predictions, PrefixProducer prefixes)
        implements Scorer {
    public static final PluginType<Parameters> TYPE = new PluginType<>(
            "latency-scorer",
            Parameters.class,
            (parameters, context) -> new LatencyScorer(
                    parameters,
                    PredictedLatencyProducer.named(parameters.latencyPredictionInfoProducerName(), context),
                    context.prefixes(parameters.prefixMatchInfoProducerName())));

    /** Which headroom is best among the endpoints that meet the targets. */
    enum Strategy {
        LEAST,
        MOST
    }

    /** From best to worst. */
    private enum Group {
        MET,
        IDLE,
        TPOT_MISSED,
        TTFT_MISSED,
        BOTH_MISSED
    }

    record Parameters(
            @Default("0.8") double ttftWeight,
            @Default("0.2") double tpotWeight,
            @Default("least") Strategy headroomSelectionStrategy,
            @Default("1") double compositeKVWeight,
            @Default("1") double compositeQueueWeight,
            @Default("1") double compositePrefixWeight,
            @Nullable String latencyPredictionInfoProducerName,
            @Nullable String prefixMatchInfoProducerName) {
        Parameters {
            Require.atLeast(
                    "the least weight",
                    DoubleStream.of(
                                    ttftWeight,
                                    tpotWeight,
                                    compositeKVWeight,
                                    compositeQueueWeight,
                                    compositePrefixWeight)
                            .min()
                            .orElseThrow(),
                    0);
            Require.atLeast("ttftWeight + tpotWeight", ttftWeight + tpotWeight, 1e-9);
            Require.atLeast(
                    "the sum of the composite weights",
                    compositeKVWeight + compositeQueueWeight + compositePrefixWeight,
                    1e-9);
        }
    }

    @Override
    public Map<String, Double> input(Cycle cycle, Endpoint endpoint) {
        Headroom headroom = predictions.headroomOn(cycle, endpoint);
        return Map.of("ttftHeadroomSeconds", headroom.ttft(), "tpotHeadroomSeconds", headroom.tpot());
    }

    @Override
    public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
        if (!predictions.hasPredictions()) {
            scoreByLoad(cycle, candidates, scores);
            return;
        }
        List<Headroom> headrooms = candidates.stream()
                .map(endpoint -> predictions.headroomOn(cycle, endpoint))
                .toList();
        List<Group> groups = IntStream.range(0, scores.length)
                .mapToObj(i -> groupOf(headrooms.get(i), candidates.get(i).load(cycle.now())))
                .toList();
        Group best = Collections.min(groups);
        int[] members = IntStream.range(0, scores.length)
                .filter(i -> groups.get(i) == best)
                .toArray();
        DoubleSummaryStatistics ttfts = IntStream.of(members)
                .mapToDouble(i -> Math.abs(headrooms.get(i).ttft()))
                .summaryStatistics();
        DoubleSummaryStatistics tpots = IntStream.of(members)
                .mapToDouble(i -> Math.abs(headrooms.get(i).tpot()))
                .summaryStatistics();
        double ttftShare = varies(ttfts) == varies(tpots)
                ? parameters.ttftWeight() / (parameters.ttftWeight() + parameters.tpotWeight())
                : varies(ttfts) ? 1 : 0;
        boolean prefersMost = best == Group.MET && parameters.headroomSelectionStrategy() == Strategy.MOST;
        for (int i : members) {
            double size = ttftShare * scaled(headrooms.get(i).ttft(), ttfts)
                    + (1 - ttftShare) * scaled(headrooms.get(i).tpot(), tpots);
            scores[i] = Math.min(1, (Math.floor(100 * (prefersMost ? size : 1 - size)) + 1) / 100);
        }
    }

    private static Group groupOf(Headroom headroom, double load) {
        if (headroom.isMet() || load == 0) {
            return headroom.isMet() ? Group.MET : Group.IDLE;
        }
        return headroom.ttft() >= 0 ? Group.TPOT_MISSED : headroom.tpot() >= 0 ? Group.TTFT_MISSED : Group.BOTH_MISSED;
    }

    private static boolean varies(DoubleSummaryStatistics sizes) {
        return sizes.getMax() > sizes.getMin();
    }

    private static double scaled(double headroom, DoubleSummaryStatistics sizes) {
        return varies(sizes) ? (Math.abs(headroom) - sizes.getMin()) / (sizes.getMax() - sizes.getMin()) : 0.5;
    }

    /** An endpoint without fresh metrics gets NaN, and so the others' mean. */
    private void scoreByLoad(Cycle cycle, List<Endpoint> candidates, double[] scores) {
        PrefixMatch match = prefixes.match(cycle);
        double longest = candidates.stream()
                .mapToDouble(endpoint -> endpoint.freshMetrics(cycle.now()).waiting())
                .filter(waiting -> waiting > 0)
                .max()
                .orElse(1);
        for (int i = 0; i < scores.length; i++) {
            EngineMetrics page = candidates.get(i).freshMetrics(cycle.now());
            scores[i] = (parameters.compositeKVWeight() * (1 - page.kvUsage())
                            + parameters.compositeQueueWeight() * (1 - page.waiting() / longest)
                            + parameters.compositePrefixWeight()
                                    * match.matchedBlocks(candidates.get(i))
                                    / Math.max(1, match.totalBlocks()))
                    / (parameters.compositeKVWeight()
                            + parameters.compositeQueueWeight()
                            + parameters.compositePrefixWeight());
        }
    }
}
