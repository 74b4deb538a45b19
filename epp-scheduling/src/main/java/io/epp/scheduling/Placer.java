package io.epp.scheduling;

import io.epp.datastore.Clock;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Health;
import io.epp.scheduling.NoEndpointException.Cause;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.health.Candidates;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Runs one request's profile handler, and each profile that it asks for on the healthiest endpoints that pass its filters. */
final class Placer {
    private static final int STAND_INS = 2;

    private final Plugins plugins;
    private final RequestCycle cycle;
    private final Candidates candidates;
    private final List<Named<Filter>> ownFilters;
    private final Clock clock;
    private final @Nullable Explainer explainer;
    private final Map<String, Profile.Result> results = new HashMap<>(4);

    Placer(
            Plugins plugins,
            RequestCycle cycle,
            Candidates candidates,
            List<Named<Filter>> ownFilters,
            Clock clock,
            @Nullable Explainer explainer) {
        this.plugins = plugins;
        this.cycle = cycle;
        this.candidates = candidates;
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
        return plugins.place(
                cycle,
                name -> cycle.onPicked(
                        name, candidates.pick(among -> run(name, among), needsEveryStage || cycle.pickCount() == 0)));
    }

    private List<Endpoint> run(String name, List<Endpoint> among) {
        PluginInvoker invoker = plugins.invoker();
        Profile.Result result = plugins.profile(name)
                .run(
                        cycle,
                        among,
                        ownFilters,
                        clock,
                        invoker,
                        explainer == null ? null : explainer.new Run(name, among.size(), invoker));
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
        List<Endpoint> among = candidates.sound().stream().filter(fits).toList();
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
