package io.epp.sim.engine;

import static io.epp.scheduling.api.Prompt.BLOCK_TOKENS;

import io.epp.scheduling.api.Prompt;

/** One prompt on its way through an {@link Engine}, and the KV blocks it holds. To the caller, only a handle. */
public final class Job {
    /** Each method is called at most once, in this order, from within a step. It may submit or abort jobs. */
    public interface Listener {
        /** The job has left the queue, and that many tokens of its prompt were cached. */
        default void onAdmitted(int cachedTokens) {}

        void onFirstToken();

        void onFinished();
    }

    enum State {
        WAITING,
        PREFILLING,
        DECODING,
        DONE
    }

    final Listener listener;
    final int promptTokens;
    final int outputTokens;

    State state = State.WAITING;
    boolean admittedBefore;
    /** Tokens whose KV exists. Not kept current while the job is in the {@link DecodeBatch}. */
    int computed;
    /** Tokens of the answer. Not kept current while the job is in the {@link DecodeBatch}. */
    int generated;
    /** The step at whose end the job joined the {@link DecodeBatch}. */
    long joinedStep;

    private final Prompt.Sequence prompt;
    /** The cache slots of the prompt's full blocks, of which the first {@link #pinned} are held. */
    private final int[] slots;

    private int pinned;

    Job(Prompt.Sequence prompt, int outputTokens, Listener listener) {
        this.prompt = prompt;
        this.promptTokens = prompt.tokens();
        this.outputTokens = outputTokens;
        this.listener = listener;
        slots = new int[promptTokens / BLOCK_TOKENS];
    }

    /** What a prefill has to cover: the prompt and, after a preemption, the answer so far. */
    int knownTokens() {
        return promptTokens + generated;
    }

    /** Pins the cached prefix and reserves blocks for the rest of the prefill, or takes nothing if they do not fit. */
    boolean tryAcquire(KvCache cache) {
        // The last token is always computed, since that yields the next one.
        int reusable = Math.min(slots.length, (knownTokens() - 1) / BLOCK_TOKENS);
        int matched = 0;
        int idle = 0;
        while (matched < reusable) {
            int slot = cache.find(prompt.hash(matched));
            if (slot == KvCache.ABSENT) {
                break;
            }
            slots[matched++] = slot;
            idle += cache.isIdle(slot) ? 1 : 0;
        }
        int missing = blocksFor(knownTokens()) - matched;
        if (missing + idle > cache.available()) {
            return false;
        }
        while (pinned < matched) {
            cache.pin(slots[pinned++]);
        }
        cache.reserve(missing);
        computed = matched * BLOCK_TOKENS;
        return true;
    }

    /** Computes more of the prefill and shares the prompt blocks that this fills. */
    void prefill(int tokens, KvCache cache) {
        computed += tokens;
        int full = Math.min(slots.length, computed / BLOCK_TOKENS);
        while (pinned < full) {
            slots[pinned] = cache.publish(prompt.hash(pinned));
            pinned++;
        }
    }

    /** Gives every block back, the tail first, so that eviction shortens a prefix instead of breaking it. */
    void release(KvCache cache) {
        cache.unreserve(blocksFor(state == State.PREFILLING ? knownTokens() : computed) - pinned);
        while (pinned > 0) {
            cache.unpin(slots[--pinned]);
        }
    }

    private static int blocksFor(int tokens) {
        return (tokens + BLOCK_TOKENS - 1) / BLOCK_TOKENS;
    }
}
