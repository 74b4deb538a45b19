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
    /** The tokens that the latest admission loaded from host memory. */
    int loaded;
    /** Tokens of the answer. Not kept current while the job is in the {@link DecodeBatch}. */
    int generated;
    /** The step at whose end the job joined the {@link DecodeBatch}. */
    long joinedStep;

    private final EnginePrompt source;
    private final Prompt.Sequence prompt;
    private final int receivedTokens;
    /** The cache slots of the prompt's full blocks, of which the first {@link #pinned} are held. */
    private final int[] slots;

    private int pinned;

    Job(EnginePrompt source, int receivedTokens, int outputTokens, Listener listener) {
        this.source = source;
        this.prompt = source.blocks();
        this.receivedTokens = Math.min(receivedTokens, prompt.tokens() - 1);
        this.promptTokens = prompt.tokens();
        this.outputTokens = outputTokens;
        this.listener = listener;
        slots = new int[promptTokens / BLOCK_TOKENS];
    }

    /** What a prefill has to cover: the prompt and, after a preemption, the answer so far. */
    int knownTokens() {
        return promptTokens + generated;
    }

    /** The blocks that are reserved for the rest of its prefill. */
    int unreachedBlocks() {
        return blocksFor(knownTokens()) - blocksFor(computed);
    }

    /** Pins the cached prefix and reserves blocks for the rest of the prefill, or takes nothing if they do not fit. */
    boolean tryAcquire(KvCache cache, CpuTier cpu) {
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
        // What another engine computed can be fetched once; after a preemption it is gone.
        int atHand = Math.max(matched * BLOCK_TOKENS, admittedBefore ? 0 : receivedTokens);
        computed = Math.max(atHand, cpu.endOfRun(prompt, matched, reusable) * BLOCK_TOKENS);
        loaded = computed - atHand;
        cache.reserve(missing);
        return true;
    }

    /** Announces the cached blocks that it has just acquired, if its prompt asks for that. */
    void reportHits(EventLog events) {
        if (source.reportsHits()) {
            events.stored(source, 0, pinned);
        }
    }

    /** Computes more of the prefill and shares the prompt blocks that this fills. */
    void prefill(int tokens, KvCache cache, EventLog events) {
        computed += tokens;
        int full = Math.min(slots.length, computed / BLOCK_TOKENS);
        // Another job may have got there first. A cached block's parent is cached too, so those blocks lead.
        int firstNew = pinned;
        while (firstNew < full && cache.find(prompt.hash(firstNew)) != KvCache.ABSENT) {
            firstNew++;
        }
        events.stored(source, firstNew, full);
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
