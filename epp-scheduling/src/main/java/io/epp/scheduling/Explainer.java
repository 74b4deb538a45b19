package io.epp.scheduling;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.scheduling.Profile.WeightedScorer;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Picker;
import io.epp.scheduling.api.Scorer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Collects the reasons of one request's scheduling. */
public final class Explainer {
    static final int SHOWN = 8;

    private final List<Explanation> profiles = new ArrayList<>(2);
    private final @Nullable Map<Address, Double> totals;

    /** With {@code keepsTotals}, it also keeps every candidate's total. */
    public Explainer(boolean keepsTotals) {
        totals = keepsTotals ? new HashMap<>() : null;
    }

    /** Forgets a placement that was held back. */
    public void clear() {
        profiles.clear();
        if (totals != null) {
            totals.clear();
        }
    }

    public List<Explanation> profiles() {
        return profiles;
    }

    public Map<Address, Double> totals() {
        return totals == null ? Map.of() : totals;
    }

    /** One profile's run. */
    final class Run {
        private final String profile;
        private final int eligible;
        private final PluginInvoker invoker;
        private final List<Explanation.Dropped> filters = new ArrayList<>();
        private final List<WeightedScorer> scorers = new ArrayList<>();
        private final List<double[]> scores = new ArrayList<>();

        /** @param constraints what was left out before the profile ran */
        Run(String profile, int candidates, List<Explanation.Dropped> constraints, PluginInvoker invoker) {
            filters.addAll(constraints);
            this.invoker = invoker;
            this.profile = profile;
            eligible = candidates
                    + constraints.stream().mapToInt(Explanation.Dropped::count).sum();
            // A profile runs again on less healthy endpoints when its filters left nothing.
            profiles.removeIf(earlier ->
                    earlier.profile().equals(profile) && earlier.best().isEmpty());
        }

        void onFiltered(String filter, List<Endpoint> given, List<Endpoint> kept) {
            List<EndpointSpec> first = List.of();
            if (kept.size() < given.size()) {
                var keptSlots = new BitSet();
                kept.forEach(endpoint -> keptSlots.set(endpoint.slot()));
                first = given.stream()
                        .filter(endpoint -> !keptSlots.get(endpoint.slot()))
                        .limit(SHOWN)
                        .map(Endpoint::spec)
                        .toList();
            }
            filters.add(new Explanation.Dropped(filter, given.size() - kept.size(), first));
            if (kept.isEmpty()) {
                profiles.add(new Explanation(profile, eligible, filters, 0, List.of(), List.of(), null));
            }
        }

        void onScored(WeightedScorer scorer, double[] given) {
            scorers.add(scorer);
            scores.add(given.clone());
        }

        /** Before the pick is counted, so that the inputs are still those that the scorers saw. */
        void onPicked(
                Cycle cycle, Named<Picker> picker, List<Endpoint> candidates, double[] sums, List<Endpoint> picks) {
            for (int i = 0; totals != null && i < sums.length; i++) {
                totals.merge(candidates.get(i).address(), sums[i], Math::max);
            }
            int picked = picks.isEmpty() ? -1 : candidates.indexOf(picks.get(0));
            List<Explanation.Candidate> best = new ArrayList<>(SHOWN);
            for (int shown : bestOf(sums, picked)) {
                List<Explanation.Score> parts = new ArrayList<>(scorers.size());
                for (int i = 0; i < scorers.size(); i++) {
                    Named<Scorer> scorer = scorers.get(i).scorer();
                    double score = Math.max(0, Math.min(1, scores.get(i)[shown]));
                    parts.add(new Explanation.Score(
                            scorer.name(),
                            invoker.call(scorer, () -> scorer.plugin().input(cycle, candidates.get(shown)), Map::of),
                            score,
                            scorers.get(i).weight()));
                }
                best.add(new Explanation.Candidate(candidates.get(shown).spec(), shown == picked, sums[shown], parts));
            }
            List<String> blind = new ArrayList<>(0);
            for (int i = 0; i < scorers.size(); i++) {
                if (hadNoInput(i, best)) {
                    blind.add(scorers.get(i).scorer().name());
                }
            }
            Explanation.Tie tie = picked < 0 ? null : Ties.explain(scorers, picker, candidates, sums, picked, invoker);
            profiles.add(new Explanation(profile, eligible, filters, candidates.size(), best, blind, tie));
        }

        private boolean hadNoInput(int scorer, List<Explanation.Candidate> best) {
            for (Explanation.Candidate candidate : best) {
                Explanation.Score part = candidate.scores().get(scorer);
                if (part.input().isEmpty()
                        ? !Double.isNaN(part.score())
                        : part.input().values().stream().anyMatch(value -> !value.isNaN())) {
                    return false;
                }
            }
            return true;
        }
    }

    /** By insertion, in one pass. */
    private static int[] bestOf(double[] sums, int picked) {
        int[] best = new int[Math.min(SHOWN, sums.length)];
        int count = 0;
        for (int i = 0; i < sums.length; i++) {
            int at = count;
            for (; at > 0 && best[at - 1] != picked && (i == picked || sums[i] > sums[best[at - 1]]); at--) {
                if (at < best.length) {
                    best[at] = best[at - 1];
                }
            }
            if (at < best.length) {
                best[at] = i;
                count = Math.min(count + 1, best.length);
            }
        }
        return best;
    }
}
