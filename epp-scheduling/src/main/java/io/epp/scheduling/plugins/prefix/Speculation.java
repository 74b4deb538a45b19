package io.epp.scheduling.plugins.prefix;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.EndpointState;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Prompt.Sequence;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Credits an endpoint with a prompt from the pick until its KV events show whether it cached it, so that a burst which shares
 * a new prefix is not scattered. An engine publishes a prompt's blocks in the step that gives the first token, so the
 * first batch after the answer has begun settles the matter, whatever it says.
 */
final class Speculation {
    /** Bounds a lookup's work for each endpoint. */
    private static final int MAX_CREDITS = 32;

    /** The prompt of one pick. */
    private static final class Credit {
        private final Sequence prompt;
        private final long scope;
        private final long pickedAt;
        private long settledByBatch = Long.MAX_VALUE;

        Credit(Sequence prompt, long scope, long pickedAt) {
            this.prompt = prompt;
            this.scope = scope;
            this.pickedAt = pickedAt;
        }
    }

    private final long lifeNanos;
    private final EndpointState<ArrayDeque<Credit>> credits = new EndpointState<>();

    /** The events' thread writes these counts, outside the scheduler's lock. */
    private final Map<Endpoint, Long> batches = new ConcurrentHashMap<>();

    Speculation(Duration life) {
        lifeNanos = life.toNanos();
    }

    /** On the events' thread, once the index has the batch. */
    void onBatch(Endpoint rank) {
        batches.merge(rank, 1L, Long::sum);
    }

    /** On the events' thread. */
    void forget(Endpoint rank) {
        batches.remove(rank);
    }

    void add(Endpoint endpoint, Sequence prompt, long scope, long now) {
        ArrayDeque<Credit> open = credits.getOrCreate(endpoint, ArrayDeque::new);
        if (open.size() == MAX_CREDITS) {
            open.removeFirst();
        }
        open.addLast(new Credit(prompt, scope, now));
    }

    void onAnswer(Endpoint endpoint, Sequence prompt) {
        for (Credit credit : credits.getOrCreate(endpoint, ArrayDeque::new)) {
            if (credit.prompt.equals(prompt)) {
                credit.settledByBatch = batches.getOrDefault(endpoint, 0L) + 1;
            }
        }
    }

    void withdraw(Endpoint endpoint, Sequence prompt) {
        credits.getOrCreate(endpoint, ArrayDeque::new).removeIf(credit -> credit.prompt.equals(prompt));
    }

    /** The most tokens that the prompt shares with one that the endpoint is still credited with. */
    int creditedTokens(Endpoint endpoint, Sequence prompt, long scope, long now) {
        ArrayDeque<Credit> open = credits.get(endpoint);
        if (open == null || open.isEmpty()) {
            return 0;
        }
        long seen = batches.getOrDefault(endpoint, 0L);
        open.removeIf(credit -> now - credit.pickedAt >= lifeNanos || seen >= credit.settledByBatch);
        int blocks = 0;
        for (Credit credit : open) {
            if (credit.scope == scope) {
                blocks = Math.max(blocks, prompt.sharedBlocks(credit.prompt));
            }
        }
        return Math.min(blocks * Prompt.BLOCK_TOKENS, prompt.tokens());
    }
}
