package io.epp.scheduling;

import io.epp.datastore.Clock;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.Picker;
import io.epp.scheduling.api.Scorer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Filters, then weighted scorers, then a picker. */
public record Profile(List<Named<Filter>> filters, List<WeightedScorer> scorers, Named<Picker> picker) {
    private static final Logger LOG = LoggerFactory.getLogger(Profile.class);
    private static final double WHEN_NONE_IS_KNOWN = 0.5;

    public record WeightedScorer(Named<Scorer> scorer, double weight) {}

    /** The picks, best first, and the totals of the candidates that passed the filters. */
    @SuppressWarnings("ArrayRecordComponent") // It is never compared or shared.
    record Result(List<Endpoint> picks, List<Endpoint> candidates, double[] totals) {
        /** The candidates with the highest totals, of those that fit. */
        List<Endpoint> best(int count, Predicate<Endpoint> fits) {
            List<Endpoint> best = new ArrayList<>(count);
            while (best.size() < count) {
                int next = -1;
                for (int i = 0; i < totals.length; i++) {
                    if ((next < 0 || totals[i] > totals[next])
                            && fits.test(candidates.get(i))
                            && !best.contains(candidates.get(i))) {
                        next = i;
                    }
                }
                if (next < 0) {
                    break;
                }
                best.add(candidates.get(next));
            }
            return best;
        }
    }

    /** There are no picks if a filter left nothing. The scheduler's own filters run after the profile's. */
    Result run(
            Cycle cycle,
            List<Endpoint> eligible,
            List<Named<Filter>> ownFilters,
            Clock clock,
            PluginInvoker invoker,
            Explainer.@Nullable Run explanation) {
        List<Endpoint> candidates = eligible;
        for (int i = 0; i < filters.size() + ownFilters.size(); i++) {
            boolean isConfigured = i < filters.size();
            Named<Filter> filter = isConfigured ? filters.get(i) : ownFilters.get(i - filters.size());
            long start = clock.nanos();
            List<Endpoint> given = candidates;
            candidates = invoker.call(filter, () -> filter.plugin().filter(cycle, given), () -> given);
            if (isConfigured) {
                invoker.telemetry().pluginRan("Filter", filter, clock.nanos() - start);
            }
            if (explanation != null && (isConfigured || candidates.size() < given.size())) {
                explanation.onFiltered(filter.name(), given, candidates);
            }
            if (candidates.isEmpty()) {
                return new Result(candidates, candidates, new double[0]);
            }
        }
        return pickAmong(cycle, candidates, clock, invoker, explanation);
    }

    private Result pickAmong(
            Cycle cycle,
            List<Endpoint> candidates,
            Clock clock,
            PluginInvoker invoker,
            Explainer.@Nullable Run explanation) {
        double[] totals = new double[candidates.size()];
        double[] scores = new double[candidates.size()];
        for (WeightedScorer weighted : scorers) {
            long start = clock.nanos();
            Arrays.fill(scores, 0);
            boolean scored = invoker.call(
                    weighted.scorer(),
                    () -> {
                        boolean applies = weighted.scorer().plugin().appliesTo(cycle);
                        if (applies) {
                            weighted.scorer().plugin().score(cycle, candidates, scores);
                        }
                        return applies;
                    },
                    () -> false);
            if (!scored) {
                continue;
            }
            addWeighted(scores, weighted.weight(), totals);
            invoker.telemetry().pluginRan("Scorer", weighted.scorer(), clock.nanos() - start);
            if (explanation != null) {
                explanation.onScored(weighted, scores);
            }
            if (LOG.isTraceEnabled()) {
                LOG.trace("{} scored {} as {}", weighted.scorer().name(), candidates, Arrays.toString(scores));
            }
        }
        long start = clock.nanos();
        List<Endpoint> picks = invoker.call(
                picker, () -> picker.plugin().pick(cycle, candidates, totals), () -> bestOf(candidates, totals));
        invoker.telemetry().pluginRan("Picker", picker, clock.nanos() - start);
        if (explanation != null) {
            explanation.onPicked(cycle, picker, candidates, totals, picks);
        }
        return new Result(picks, candidates, totals);
    }

    private static List<Endpoint> bestOf(List<Endpoint> candidates, double[] totals) {
        return IntStream.range(0, totals.length)
                .boxed()
                .max(Comparator.<Integer>comparingDouble(i -> totals[i])
                        .thenComparingInt(i -> -candidates.get(i).inFlight()))
                .map(candidates::get)
                .stream()
                .toList();
    }

    /** An unknown score becomes the mean of the known ones, so a missing signal never looks like an idle engine. */
    private static void addWeighted(double[] scores, double weight, double[] totals) {
        double mean = Double.NaN;
        for (int i = 0; i < scores.length; i++) {
            double score = scores[i];
            if (Double.isNaN(score)) {
                mean = Double.isNaN(mean) ? meanOfKnown(scores) : mean;
                score = mean;
            }
            totals[i] += weight * clamped(score);
        }
    }

    /** A running mean of equal scores stays exactly equal to them, so the unknown candidate ties. */
    private static double meanOfKnown(double[] scores) {
        double mean = WHEN_NONE_IS_KNOWN;
        int known = 0;
        for (double score : scores) {
            if (!Double.isNaN(score)) {
                mean = ++known == 1 ? clamped(score) : mean + (clamped(score) - mean) / known;
            }
        }
        return mean;
    }

    private static double clamped(double score) {
        return score < 0 ? 0 : score > 1 ? 1 : score;
    }
}
