package io.epp.scheduling.api;

import org.jspecify.annotations.Nullable;

/**
 * How the pool's engines will handle a request, where the request alone does not show it.
 *
 * @param splitObstacle null if the request may be split into prefill and decode
 * @param decodesAlone whether a decode engine can run a request with no prefill engine, which SGLang's cannot
 * @param ignoresRank whether a port with several ranks behind it chooses the rank itself, whatever it is told
 */
public record Handling(
        ServedModel model, @Nullable SplitObstacle splitObstacle, boolean decodesAlone, boolean ignoresRank) {

    /** For a request that is handled just as it asks. */
    public static Handling plain(String model) {
        return new Handling(new ServedModel(model, ServedModel.Kind.UNKNOWN), null, true, false);
    }
}
