package io.epp.sim.replay;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Picker;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefillProducer;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Scorer;
import io.epp.sim.engine.Engine;
import java.util.IntSummaryStatistics;
import java.util.List;
import java.util.function.Function;
import java.util.function.ToDoubleFunction;

/** Other routers' published rules at their default settings, as plugins that exist only in a replay. */
final class Baselines {
    private static final String EXACT_PREFIXES = "exact-prefix-producer";
    private static final String EXACT_PREFILLS = "exact-prefill-producer";

    private record NoParameters() {}

    /** Gives each endpoint a cost; the lowest wins. */
    private interface Rule extends Scorer {
        ToDoubleFunction<Endpoint> costs(Cycle cycle, List<Endpoint> candidates);

        @Override
        default void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
            ToDoubleFunction<Endpoint> cost = costs(cycle, candidates);
            for (int i = 0; i < scores.length; i++) {
                scores[i] = 1 / (1 + cost.applyAsDouble(candidates.get(i)));
            }
        }
    }

    /** An endpoint's pending prefill plus what this request would add. */
    private record Work(PrefixProducer prefixes, PrefillProducer prefills) {
        Work(PluginContext context, String prefixes, String prefills) {
            this(context.require(prefixes, PrefixProducer.class), context.require(prefills, PrefillProducer.class));
        }

        double of(Cycle cycle, Endpoint endpoint) {
            int uncached =
                    cycle.request().prompt().tokens() - prefixes.match(cycle).matchedTokens(endpoint);
            return (double) prefills.pendingTokens(cycle, endpoint) + uncached;
        }
    }

    private Baselines() {}

    static PluginType<?>[] types(Function<Endpoint, Engine> engines) {
        return new PluginType<?>[] {
            type(EXACT_PREFIXES, context -> new ExactPrefixes(engines)),
            type("round-robin-picker", context -> roundRobin()),
            type(
                    "llm-d-guide-rule",
                    context -> llmdGuide(new Work(context, PrefixProducer.DEFAULT, PrefillProducer.DEFAULT))),
            type("sglang-rule", context -> sglang(context.require(PrefixProducer.DEFAULT, PrefixProducer.class))),
            type(
                    "dynamo-rule",
                    context -> dynamo(
                            new Work(context, EXACT_PREFIXES, EXACT_PREFILLS),
                            context.require(EXACT_PREFIXES, ExactPrefixes.class))),
            type("lmetric-rule", context -> lmetric(new Work(context, EXACT_PREFIXES, EXACT_PREFILLS)))
        };
    }

    /** What a config must declare for a rule that reads the engines' real caches. */
    static String exactProducers() {
        return "{type: " + PrefillProducer.DEFAULT + ", name: " + EXACT_PREFILLS
                + ", parameters: {prefixMatchInfoProducerName: " + EXACT_PREFIXES + "}}";
    }

    private static PluginType<?> type(String name, Function<PluginContext, Plugin> factory) {
        return new PluginType<>(name, NoParameters.class, (parameters, context) -> factory.apply(context));
    }

    private static Picker roundRobin() {
        int[] turn = {0};
        return (cycle, candidates, totals) -> List.of(candidates.get(turn[0]++ % candidates.size()));
    }

    /** Those matching 80% or more, unless the best of them has 18 s more prefill pending; then the least work. */
    private static Rule llmdGuide(Work work) {
        double maxPenaltyTokens = 18 * 15_928;
        return (cycle, candidates) -> {
            PrefixMatch match = work.prefixes().match(cycle);
            double[] leastPending = {Double.POSITIVE_INFINITY, Double.POSITIVE_INFINITY};
            for (Endpoint endpoint : candidates) {
                int group = share(match, endpoint) >= 0.8 ? 0 : 1;
                leastPending[group] =
                        Math.min(leastPending[group], (double) work.prefills().pendingTokens(cycle, endpoint));
            }
            boolean stick = leastPending[0] - leastPending[1] <= maxPenaltyTokens;
            return endpoint ->
                    stick && share(match, endpoint) < 0.8 ? Double.POSITIVE_INFINITY : work.of(cycle, endpoint);
        };
    }

    /** The fewest requests if the pool is out of balance or no match passes 30%; else the best match. */
    private static Rule sglang(PrefixProducer prefixes) {
        return (cycle, candidates) -> {
            PrefixMatch match = prefixes.match(cycle);
            IntSummaryStatistics loads =
                    candidates.stream().mapToInt(Endpoint::inFlight).summaryStatistics();
            double best = candidates.stream()
                    .mapToDouble(endpoint -> share(match, endpoint))
                    .max()
                    .orElse(0);
            boolean unbalanced = loads.getMax() - loads.getMin() > 64 && loads.getMax() > 1.5 * loads.getMin();
            boolean stick = !unbalanced && best > 0.3;
            return endpoint -> stick && share(match, endpoint) < best ? Double.POSITIVE_INFINITY : endpoint.inFlight();
        };
    }

    private static Rule lmetric(Work work) {
        return (cycle, candidates) -> endpoint -> work.of(cycle, endpoint) * (endpoint.inFlight() + 1);
    }

    private static double share(PrefixMatch match, Endpoint endpoint) {
        return (double) match.matchedBlocks(endpoint) / match.totalBlocks();
    }

    /** The work, plus the KV that the endpoint's requests would hold. */
    private static Rule dynamo(Work work, ExactPrefixes index) {
        return (cycle, candidates) -> endpoint ->
                work.of(cycle, endpoint) + (double) Prompt.BLOCK_TOKENS * index.activeBlocksWith(cycle, endpoint);
    }
}
