package io.epp.scheduling.plugins.profile;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Decider;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.Placement.Split;
import io.epp.scheduling.api.ProfileHandler;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Stage;
import io.epp.scheduling.api.Trait;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Picks a decode endpoint and, if their deciders agree, encoders and a prefill endpoint. {@link SplitHandlers} makes them. */
record SplitHandler(
        String decodeProfile,
        String prefillProfile,
        Decider decider,
        WhenNoPrefill whenNoPrefill,
        boolean onlyWithRoles,
        int port,
        @Nullable Encoding encoding)
        implements ProfileHandler {

    /** The profile that picks encoders, and when it runs. */
    record Encoding(String profile, Decider decider) {}

    enum WhenNoPrefill {
        DECODE_ALONE,
        REFUSE
    }

    @Override
    public Set<Trait> traits() {
        return Set.of(Trait.SPLITS_REQUESTS);
    }

    @Override
    public Placement handle(Cycle cycle, Function<String, List<Endpoint>> runProfile) {
        List<Endpoint> pool = cycle.pool().endpoints();
        List<Endpoint> decode = runProfile.apply(decodeProfile);
        if (decode.isEmpty() && pool.stream().noneMatch(Roles::decodes)) {
            throw new Refusal(
                    Refusal.Kind.UNAVAILABLE,
                    "none of the pool's " + pool.size() + " ready endpoints has a role that decodes");
        }
        if (decode.isEmpty()
                || !cycle.request().generates()
                || (onlyWithRoles && !cycle.pool().hasRoles())) {
            return new Placement(decode, Split.NOT_ASKED, null, port);
        }
        List<Endpoint> encoders = encoding != null && encoding.decider().shouldSplit(cycle, decode.get(0))
                ? runProfile.apply(encoding.profile())
                : List.of();
        Placement placed = withPrefill(cycle, decode, runProfile);
        if (encoders.isEmpty()) {
            return placed;
        }
        // An endpoint that runs a later stage encodes what is left by itself.
        Stream<Stage> encode = encoders.stream()
                .filter(encoder -> !encoder.equals(decode.get(0)) && !encoder.equals(placed.prefill()))
                .map(encoder -> new Stage(Stage.ENCODE, encoder));
        return new Placement(
                decode, Stream.concat(encode, placed.stages().stream()).toList(), placed.split(), port);
    }

    private Placement withPrefill(Cycle cycle, List<Endpoint> decode, Function<String, List<Endpoint>> runProfile) {
        if (!decider.shouldSplit(cycle, decode.get(0))) {
            return new Placement(decode, Split.DECODE_ONLY, null, port);
        }
        List<Endpoint> prefill = runProfile.apply(prefillProfile);
        boolean needsPrefill = cycle.request().handling().splitObstacle() == null;
        if (prefill.isEmpty() && whenNoPrefill == WhenNoPrefill.REFUSE && needsPrefill) {
            throw new Refusal(Refusal.Kind.UNAVAILABLE, "the request must be split, but no prefill endpoint is ready");
        }
        if (prefill.isEmpty()) {
            return new Placement(decode, Split.NO_PREFILL_ENDPOINT, null, port);
        }
        // If one endpoint was picked for both stages, it runs the request whole.
        return prefill.get(0).equals(decode.get(0))
                ? new Placement(decode, Split.DECODE_ONLY, null, port)
                : new Placement(decode, Split.PREFILL_DECODE, prefill.get(0), port);
    }
}
