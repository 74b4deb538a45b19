package io.epp.scheduling.plugins.cost;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics.Lora;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefillProducer;
import io.epp.scheduling.api.PrefixMatch;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.plugins.load.LoadFilters;
import io.epp.scheduling.plugins.load.Loads;
import io.epp.scheduling.plugins.support.Require;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Weighs cache against load by multiplying them: the cost is the prefill that an endpoint would have to do, times the
 * requests that would wait for it. The cheapest scores 1 and the others in proportion. docs/internals/routing.md has the
 * reasoning; the product is LMetric's (arXiv 2603.15202).
 */
public final class CostScorer implements Scorer, LeaseObserver {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("cost-scorer", Parameters.class, CostScorer::new);

    private static final int STEP_TOKENS = Prompt.MIN_USEFUL_TOKENS;

    /** Loading an adapter takes tens of milliseconds; waiting for its slot takes another request's whole answer. */
    private static final int ADAPTER_LOAD_TOKENS = 1024;

    private static final int ADAPTER_SLOT_TOKENS = 16_384;

    record Parameters(
            @Default("4") double missPenalty,
            @Nullable String prefixMatchInfoProducerName,
            @Default(PrefillProducer.DEFAULT) String pendingPrefillProducerName) {
        Parameters {
            Require.between("missPenalty", missPenalty, 0, 1000);
        }
    }

    /** The match that a request was first scored on, how often in a row that had come, and the endpoint that got the discount. */
    private static final class Noted {
        int bestMatch = -1;
        int repeats = 1;

        @Nullable
        Endpoint home;
    }

    private final double missPenalty;
    private final PrefixProducer prefixes;
    private final PrefillProducer prefills;
    private final PrefixDemand demand;
    private final Rendezvous rendezvous;

    private final Cycle.Key<Noted> noted = new Cycle.Key<>(cycle -> new Noted());
    private final Cycle.Key<PrefixDemand.Entry> entry =
            new Cycle.Key<>(cycle -> new PrefixDemand.Entry(cycle.request()));
    private long[] lastPickBySlot = {};
    private long picks;

    private CostScorer(Parameters parameters, PluginContext context) {
        missPenalty = parameters.missPenalty();
        demand = context.keep("demand", PrefixDemand::new);
        rendezvous = context.keep("rendezvous", Rendezvous::new);
        prefixes = context.prefixes(parameters.prefixMatchInfoProducerName());
        prefills = context.require(parameters.pendingPrefillProducerName(), PrefillProducer.class);
    }

    @Override
    public Map<String, Double> input(Cycle cycle, Endpoint endpoint) {
        Map<String, Double> inputs = Map.of(
                "inFlight",
                (double) endpoint.inFlight(),
                "othersRequests",
                endpoint.foreignRequests(cycle.now()),
                "pendingTokens",
                (double) prefills.pendingTokens(cycle, endpoint),
                "matchedTokens",
                cycle.request().prompt().tokens() == 0
                        ? Double.NaN
                        : prefixes.match(cycle).matchedTokens(endpoint));
        if (!endpoint.equals(cycle.get(noted).home)) {
            return inputs;
        }
        Map<String, Double> withDiscount = new HashMap<>(inputs);
        withDiscount.put("homeDiscount", rendezvous.discount());
        return withDiscount;
    }

    @Override
    public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
        costs(cycle, candidates, missPenalty, scores);
        int cheapest = 0;
        for (int i = 0; i < scores.length; i++) {
            Endpoint candidate = candidates.get(i);
            if (scores[i] < scores[cheapest]
                    || (scores[i] == scores[cheapest]
                            && lastPickOf(candidate) < lastPickOf(candidates.get(cheapest)))) {
                cheapest = i;
            }
        }
        double leastCost = scores[cheapest];
        for (int i = 0; i < scores.length; i++) {
            scores[i] = i == cheapest ? 1 : leastCost / scores[i] * (1 - TIE_MARGIN);
        }
    }

    @Override
    public String tieBreak() {
        return "it had gone longest without being picked";
    }

    /** Sets each candidate's cost: its tokens of work, with that penalty for a needless miss, times the requests that would wait. */
    public void costs(Cycle cycle, List<Endpoint> candidates, double penalty, double[] costs) {
        Request request = cycle.request();
        PrefixMatch match = prefixes.match(cycle);
        var loads = new Loads(cycle, candidates);
        int bestMatch = 0;
        for (Endpoint candidate : candidates) {
            bestMatch = Math.max(bestMatch, match.matchedTokens(candidate));
        }
        boolean isAdapter = LoadFilters.isAdapter(cycle);
        double costOfMiss = costOfMiss(cycle, bestMatch, penalty, loads.mean());
        for (int i = 0; i < costs.length; i++) {
            Endpoint candidate = candidates.get(i);
            double work = STEP_TOKENS
                    + (double) prefills.pendingTokens(cycle, candidate)
                    + (request.prompt().tokens() - bestMatch)
                    + costOfMiss * (bestMatch - match.matchedTokens(candidate))
                    + (isAdapter ? adapterTokens(cycle, candidate) : 0);
            costs[i] = work * (loads.of(i) + 1);
        }
        if (loads.othersMean() >= 1 && !candidates.get(0).hasReplicaReports()) {
            int home = Rendezvous.homeOf(request, candidates, match, bestMatch);
            if (home != Rendezvous.NONE) {
                costs[home] *= rendezvous.discount();
                cycle.get(noted).home = candidates.get(home);
            }
        }
    }

    /**
     * What it costs to prefill one token that another endpoint has cached. A needless miss also evicts other prefixes,
     * hence the penalty; but a second copy of a prefix that is in demand pays for itself.
     */
    private double costOfMiss(Cycle cycle, int bestMatch, double penalty, double meanLoad) {
        Request request = cycle.request();
        int sharing = demand.sharing(request, bestMatch);
        // When a request is scored again, by a second profile or after a gate has held it, that does not count as a
        // repeat.
        Noted first = cycle.get(noted);
        if (first.bestMatch < 0 && !cycle.waited().wasHeld()) {
            first.bestMatch = bestMatch;
            first.repeats = demand.noteMatch(request, bestMatch, sharing);
            rendezvous.note(request, bestMatch);
        }
        int repeats = first.bestMatch == bestMatch ? first.repeats : 1;
        return bestMatch / repeats < STEP_TOKENS ? 0 : penalty / (1 + sharing / (meanLoad + 1));
    }

    private static int adapterTokens(Cycle cycle, Endpoint endpoint) {
        Lora lora = endpoint.freshLora(cycle.now());
        if (lora != null && lora.running().contains(cycle.request().model())) {
            return 0;
        }
        return lora == null || lora.running().size() < lora.max() ? ADAPTER_LOAD_TOKENS : ADAPTER_SLOT_TOKENS;
    }

    private long lastPickOf(Endpoint endpoint) {
        return endpoint.slot() < lastPickBySlot.length ? lastPickBySlot[endpoint.slot()] : 0;
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        if (endpoint.slot() >= lastPickBySlot.length) {
            lastPickBySlot = Arrays.copyOf(lastPickBySlot, cycle.pool().slots());
        }
        lastPickBySlot[endpoint.slot()] = ++picks;
        if (cycle.decodesOn(endpoint)) {
            demand.onStart(cycle.get(entry));
        }
    }

    @Override
    public void onEnd(Cycle cycle, Endpoint endpoint) {
        if (cycle.decodesOn(endpoint)) {
            demand.onEnd(cycle.get(entry));
        }
    }
}
