package io.epp.scheduling;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Handling;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.scheduling.api.Stage;
import io.epp.scheduling.plugins.profile.Revisions;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Holds a profile handler's placement to what the engines can do, whichever handler made it. */
final class PlacementRules {
    private PlacementRules() {}

    /**
     * Why a request that the handler wants to split must run on decode alone; null if nothing stands in the way.
     *
     * @throws Refusal if decode cannot run it alone either
     */
    static @Nullable SplitObstacle obstacleTo(Placement wanted, Handling handling) {
        SplitObstacle obstacle = handling.splitObstacle();
        if (obstacle == null || (wanted.stages().isEmpty() && wanted.split() != Placement.Split.NO_PREFILL_ENDPOINT)) {
            return null;
        }
        if (!handling.decodesAlone()) {
            throw new Refusal(Refusal.Kind.BAD_REQUEST, obstacle.refusal());
        }
        return obstacle;
    }

    static Placement onDecodeAlone(Placement wanted) {
        return new Placement(wanted.destinations(), List.of(), Placement.Split.DECODE_ONLY, wanted.port());
    }

    /**
     * For a request on which the engines ignore the rank. The port's own balancer sends it to the least loaded rank, so
     * it is counted there.
     */
    static Placement onLikeliestRanks(Placement wanted, Cycle cycle) {
        List<Endpoint> destinations = new ArrayList<>(wanted.destinations());
        Endpoint likeliest = leastLoadedBehind(destinations.remove(0), cycle);
        destinations.remove(likeliest);
        destinations.add(0, likeliest);
        List<Stage> stages = wanted.stages().stream()
                .map(stage -> new Stage(stage.name(), leastLoadedBehind(stage.endpoint(), cycle)))
                .toList();
        return new Placement(destinations, stages, wanted.split(), wanted.port());
    }

    private static Endpoint leastLoadedBehind(Endpoint picked, Cycle cycle) {
        Endpoint least = picked;
        for (Endpoint rank : cycle.pool().endpoints()) {
            if (rank.address().equals(picked.address()) && rank.load(cycle.now()) < least.load(cycle.now())) {
                least = rank;
            }
        }
        return least;
    }

    /** Puts the stages that have run in place of the handler's. A pick that ran one of them now runs the request whole. */
    static Placement afterStages(Placement placement, List<Stage> done) {
        Endpoint pick = placement.destinations().get(0);
        boolean ranAStage = done.stream().anyMatch(stage -> stage.endpoint().equals(pick));
        return new Placement(
                placement.destinations(), ranAStage ? List.of() : done, Placement.Split.NOT_ASKED, placement.port());
    }

    /** A gateway that retries on a fallback keeps the earlier stages, so the fallbacks must be able to pair with them too. */
    static Placement withinOneRevision(Placement wanted) {
        if (wanted.stages().isEmpty() || wanted.destinations().size() == 1) {
            return wanted;
        }
        Endpoint pick = wanted.destinations().get(0);
        return new Placement(
                wanted.destinations().stream()
                        .filter(other -> Revisions.canPair(pick, other))
                        .toList(),
                wanted.stages(),
                wanted.split(),
                wanted.port());
    }
}
