package io.epp.sim.pod;

import io.epp.scheduling.api.Prompt;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;

/** One request's part in a split prefill and decode. The defaults are those of a request served whole. */
interface Leg {
    /** What a prompt gets from another engine. */
    enum Transfer {
        /** Its own KV, or nothing. */
        SOUND,
        /** The KV of other tokens, from which the engine computes a wrong answer. */
        FOREIGN_BLOCKS,
        /** Fewer blocks than it needs, which kills the engine. */
        TOO_FEW_BLOCKS
    }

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

    /** Judges the transfer for a prompt of which the engine has that many leading blocks itself. */
    default Transfer transfer(Prompt.Sequence prompt, int localBlocks) {
        return Transfer.SOUND;
    }

    default void onPrefilled(Prompt.Sequence prompt) {}

    /** The cached tokens that the answer's usage gives, when this engine did not compute that many. */
    default int reportedCachedTokens(int own) {
        return own;
    }

    /** The answer's {@code kv_transfer_params}, given how many tokens of the first prompt were cached. */
    default @Nullable JsonNode transferParams(int cachedTokens) {
        return null;
    }

    /** The client has gone. */
    default void abandon() {}
}
