package io.epp.scheduling.api;

import io.epp.datastore.Address;
import org.jspecify.annotations.Nullable;

/**
 * How the pool's engines will handle a request, where the request alone does not show it.
 *
 * @param splitObstacle null if the request may be split into prefill and decode
 * @param decodesAlone whether a decode engine can run a request with no prefill engine, which SGLang's cannot
 * @param ignoresRank whether a port with several ranks behind it chooses the rank itself, whatever it is told
 * @param runsModel false for what the engine's API server answers alone, such as a model list or a token count
 * @param isRepeatable whether it changes no state on the engine, and so may be run again
 * @param storedAt the engine that holds the stored response which it names; null if it names none, or that is not known
 */
public record Handling(
        ServedModel model,
        @Nullable SplitObstacle splitObstacle,
        boolean decodesAlone,
        boolean ignoresRank,
        boolean runsModel,
        boolean isRepeatable,
        @Nullable Address storedAt) {
    /** For a request that names no stored response. */
    public Handling(
            ServedModel model,
            @Nullable SplitObstacle splitObstacle,
            boolean decodesAlone,
            boolean ignoresRank,
            boolean runsModel,
            boolean isRepeatable) {
        this(model, splitObstacle, decodesAlone, ignoresRank, runsModel, isRepeatable, null);
    }

    /** For a request that runs the model and stores nothing. */
    public Handling(
            ServedModel model, @Nullable SplitObstacle splitObstacle, boolean decodesAlone, boolean ignoresRank) {
        this(model, splitObstacle, decodesAlone, ignoresRank, true, true);
    }

    /** Whether it continues something that one engine has stored, so that no other could answer it. */
    public boolean needsStoredState() {
        return splitObstacle == SplitObstacle.STORED_STATE || storedAt != null;
    }

    /** For a request that is handled just as it asks. */
    public static Handling plain(String model) {
        return new Handling(new ServedModel(model, ServedModel.Kind.UNKNOWN), null, true, false);
    }
}
