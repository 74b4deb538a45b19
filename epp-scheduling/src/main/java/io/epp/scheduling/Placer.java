package io.epp.scheduling;

import io.epp.datastore.Clock;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Health;
import io.epp.scheduling.NoEndpointException.Cause;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.health.Candidates;
import io.epp.scheduling.health.HealthMonitor;
import io.epp.scheduling.plugins.profile.Revisions;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Runs one request's profile handler, and each profile that it asks for on the healthiest endpoints that pass its filters. */
final class Placer {
    private static final int STAND_INS = 2;

    private record Preference(Constraints.Choice choice, Candidates candidates) {}

    private final Plugins plugins;
    private final RequestCycle cycle;
    private final Constraints.Choice required;

    private final Candidates candidates;
    private final List<Preference> preferences;
    private final List<Named<Filter>> ownFilters;
    private final Clock clock;
    private final @Nullable Explainer explainer;
    private final Map<String, Profile.Result> results = new HashMap<>(4);

    /** The first profile's pick, with which every later one must be able to pair. */
    private @Nullable Endpoint first;

    Placer(
            Plugins plugins,
            RequestCycle cycle,
            Constraints.Choice required,
            List<Constraints.Choice> preferred,
            HealthMonitor health,
            List<Named<Filter>> ownFilters,
            Clock clock,
            @Nullable Explainer explainer) {
        this.plugins = plugins;
        this.cycle = cycle;
        this.required = required;

        candidates = health.sort(required.endpoints(), cycle.request(), cycle.now());
        preferences = preferred.isEmpty()
                ? List.of()
                : preferred.stream()
                        .map(part -> new Preference(part, health.sort(part.endpoints(), cycle.request(), cycle.now())))
                        .toList();
        this.ownFilters = ownFilters;
        this.clock = clock;
        this.explainer = explainer;
    }

    /** An earlier stage whose endpoints are all failing is skipped, unless the request cannot do without it. */
    Placement place() throws NoEndpointException {
        Placement placement;
        try {
            placement = run(!cycle.request().handling().decodesAlone());
        } catch (Refusal refusal) {
            if (refusal.kind() != Refusal.Kind.UNAVAILABLE || !candidates.hasFailing()) {
                throw refusal;
            }
            placement = run(true);
        }
        if (!placement.destinations().isEmpty()) {
            return placement;
        }
        throw candidates.asleep() > 0
                ? new NoEndpointException(Cause.ASLEEP, "every engine that could serve it is asleep")
                : new NoEndpointException(
                        Cause.FILTERED_OUT, "the configured filters left none of " + candidates.size() + " endpoints");
    }

    private Placement run(boolean needsEveryStage) {
        first = null;
        return plugins.place(cycle, name -> {
            List<Endpoint> picks = pick(name, needsEveryStage || cycle.pickCount() == 0);
            first = first != null || picks.isEmpty() ? first : picks.get(0);
            return cycle.onPicked(name, picks);
        });
    }

    /** A preference yields where the profile's filters leave none of the preferred, as when no prefill engine is among them. */
    private List<Endpoint> pick(String profile, boolean takesFailing) {
        for (Preference preference : preferences) {
            List<Endpoint> picks = preference.candidates().pick(among -> run(profile, among, preference), false);
            if (!picks.isEmpty()) {
                return picks;
            }
        }
        return candidates.pick(among -> run(profile, among, new Preference(required, candidates)), takesFailing);
    }

    private List<Endpoint> run(String name, List<Endpoint> allowed, Preference from) {
        Endpoint partner = first;
        List<Endpoint> among = partner == null || Revisions.of(partner) == null
                ? allowed
                : allowed.stream()
                        .filter(other -> Revisions.canPair(partner, other))
                        .toList();
        if (among.isEmpty()) {
            return among;
        }
        PluginInvoker invoker = plugins.invoker();
        Profile.Result result = plugins.profile(name)
                .run(
                        cycle,
                        among,
                        ownFilters,
                        clock,
                        invoker,
                        explainer == null
                                ? null
                                : explainer
                                .new Run(
                                        name,
                                        among.size(),
                                        HealthExclusions.after(from.choice(), from.candidates(), allowed, cycle.now()),
                                        invoker));
        results.put(name, result);
        return result.picks();
    }

    /** The runners-up of the profile that chose the destination. A probe had no rivals, so that profile runs again for it. */
    List<Endpoint> standInsFor(Placement placement) {
        if (cycle.request().handling().needsStoredState()) {
            return List.of();
        }
        Endpoint pick = placement.destinations().get(0);
        Predicate<Endpoint> fits =
                other -> other.spec().engineRank() == pick.spec().engineRank()
                        && other.health().state(cycle.now()) == Health.State.OK
                        && !other.address().equals(pick.address())
                        && (placement.stages().isEmpty() || Revisions.canPair(pick, other))
                        && placement.stages().stream()
                                .noneMatch(stage -> stage.endpoint().equals(other));
        for (Map.Entry<String, Profile.Result> ran : results.entrySet()) {
            Profile.Result result = ran.getValue();
            if (result.picks().contains(pick)) {
                List<Endpoint> best = result.best(STAND_INS, fits);
                return best.isEmpty() && pick.health().state(cycle.now()) != Health.State.OK
                        ? runForStandIns(ran.getKey(), fits)
                        : best;
            }
        }
        return List.of();
    }

    private List<Endpoint> runForStandIns(String profile, Predicate<Endpoint> fits) {
        List<Endpoint> among = (preferences.isEmpty()
                        ? candidates
                        : preferences.get(0).candidates())
                .sound().stream().filter(fits).toList();
        try {
            return among.isEmpty()
                    ? among
                    : plugins.profile(profile)
                            .run(cycle, among, ownFilters, clock, plugins.invoker(), null)
                            .best(STAND_INS, fits);
        } catch (Refusal noRoom) {
            return List.of();
        }
    }
}
