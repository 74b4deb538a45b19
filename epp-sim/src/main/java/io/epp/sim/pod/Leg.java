package io.epp.sim.pod;

import io.epp.scheduling.api.Prompt;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** One request's part in a split prefill and decode. The defaults are those of a request served whole. */
interface Leg {
    /** Completes, on any thread, once the request may join the queue. */
    default CompletableFuture<?> ready() {
        return CompletableFuture.completedFuture(null);
    }

    /** Whether the answer ends after one token, whatever its limit. */
    default boolean isPrefillOnly() {
        return false;
    }

    /** How many of the prompt's tokens, from the first, another engine has computed. */
    default int receivedTokens(Prompt.Sequence prompt) {
        return 0;
    }

    default void onPrefilled(Prompt.Sequence prompt) {}

    /** The {@code kv_transfer_params} of a reply that is not streamed. */
    default @Nullable JsonNode transferParams() {
        return null;
    }

    /** The client has gone. */
    default void abandon() {}
}
