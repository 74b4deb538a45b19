package io.epp.scheduling.plugins.latency;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.plugins.cost.CostScorer;
import io.epp.scheduling.plugins.support.Require;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * For a request with a TPOT target. A prefill stalls the answers beside it, so this adds to the default's cost, in each
 * endpoint's own seconds, the number of answers that the prefill would push past their targets. docs/internals/routing.md has the rule.
 */
public final class SlackScorer implements Scorer {
    static final String NAME = "slack-scorer";

    public static final PluginType<Parameters> TYPE = new PluginType<>(NAME, Parameters.class, SlackScorer::new);

    /** With the steps that others' prefills take, a token is expected to take this many gaps. */
    private static final double GAPS_FOR_A_TOKEN = 2;

    /** However slow the endpoint, each token is taken to repay this share of its target. */
    private static final double LEAST_REPAID = 0.1;

    record Parameters(
            @Default("20") double missedTargetSeconds,
            @Default("8") double missPenalty) {
        Parameters {
            Require.between("missedTargetSeconds", missedTargetSeconds, 0, 1e6);
            Require.between("missPenalty", missPenalty, 0, 1000);
        }
    }

    private final Parameters parameters;
    private final SpeedProducer speeds;
    private final CostScorer costs;

    private SlackScorer(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        speeds = SpeedProducer.of(context);
        costs = context.require(
                context.firstOf(CostScorer.TYPE.name()).orElse(CostScorer.TYPE.name()), CostScorer.class);
    }

    @Override
    public Set<Trait> traits() {
        return Set.of(Trait.READS_LATENCY_TARGETS);
    }

    /** In a pool with roles, the split already keeps long prefills away from the answers. */
    @Override
    public boolean appliesTo(Cycle cycle) {
        return speeds.targetsOf(cycle).tpot() > 0 && !cycle.pool().hasRoles();
    }

    @Override
    public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
        if (speeds.isBlind()) {
            Arrays.fill(scores, Double.NaN);
            return;
        }
        costs.costs(cycle, candidates, parameters.missPenalty(), scores);
        double least = Double.POSITIVE_INFINITY;
        for (int i = 0; i < scores.length; i++) {
            scores[i] *= speeds.engineOf(candidates.get(i)).rate(cycle.now());
            // One that has lost already is spared the visit to its requests.
            if (scores[i] < least) {
                scores[i] += parameters.missedTargetSeconds() * missesOn(cycle, candidates.get(i));
                least = Math.min(least, scores[i]);
            }
        }
        for (int i = 0; i < scores.length; i++) {
            scores[i] = scores[i] > least ? least / scores[i] : 1;
        }
    }

    @Override
    public Map<String, Double> input(Cycle cycle, Endpoint endpoint) {
        if (speeds.isBlind()) {
            return Map.of();
        }
        EngineSpeed engine = speeds.engineOf(endpoint);
        return Map.of(
                "prefillTokensPerSecond", 1 / engine.rate(cycle.now()),
                "backlogSeconds", engine.backlog(cycle.now()),
                "expectedMisses", missesOn(cycle, endpoint));
    }

    /** NaN unless the request has a TTFT target and is routed by this rule. */
    double ttftTargetOf(Cycle cycle) {
        return appliesTo(cycle) && !speeds.isBlind() ? speeds.targetsOf(cycle).ttft() : Double.NaN;
    }

    double secondsToFirstToken(Cycle cycle, Endpoint endpoint) {
        EngineSpeed engine = speeds.engineOf(endpoint);
        return engine.backlog(cycle.now()) + engine.rate(cycle.now()) * speeds.workOn(cycle, endpoint);
    }

    /** How many more of the endpoint's answers are expected to miss their TPOT targets, if it prefills this request. */
    double missesOn(Cycle cycle, Endpoint endpoint) {
        EngineSpeed engine = speeds.engineOf(endpoint);
        long now = cycle.now();
        double backlog = engine.backlog(now);
        double stall = engine.rate(now) * speeds.workOn(cycle, endpoint);
        double misses = 0;

        for (Flight flight : engine.flights()) {
            double target = flight.tpotTarget;
            if (target > 0 && flight.decodes) {
                double tokens = engine.tokensOf(flight, now);
                double debt = flight.hasBegun
                        ? EngineSpeed.seconds(now - flight.firstAt) + backlog - target * (tokens - 1)
                        : 0;
                double repaid = Math.max(target - GAPS_FOR_A_TOKEN * engine.gap(), LEAST_REPAID * target);
                misses += chanceOfMiss(tokens, (debt + stall) / repaid) - chanceOfMiss(tokens, debt / repaid);
            }
        }
        // Other replicas' answers are taken to be like our own.
        return misses * Math.max(1, endpoint.load(now) / Math.max(1, endpoint.inFlight()));
    }

    /** The chance that an answer of that many tokens so far ends before it has had the further ones that would repay its debt. */
    private double chanceOfMiss(double tokens, double needed) {
        if (needed <= 0) {
            return 0;
        }

        return 1 - speeds.lengths().reaching(tokens + needed) / speeds.lengths().reaching(tokens);
    }
}
