package io.epp.datastore.scrape;

import io.epp.datastore.Signal;
import java.util.List;

/** Something that a page can say, whatever the engine calls it. */
enum Quantity {
    WAITING,
    RUNNING,
    KV_USAGE,
    BLOCK_TOKENS,
    BLOCKS,
    CACHE_TOKENS,
    /** The size of an offload tier that takes each block as it is computed, and so has a copy of the KV cache. */
    INCLUSIVE_TIER_TOKENS,
    INCLUSIVE_TIER_BLOCKS,
    /** The size of one that takes a block only as the KV cache is about to evict it. */
    EXCLUSIVE_TIER_BLOCKS,
    /** It shows that there is a tier, but no page gives the bytes of a token. */
    TIER_GIBIBYTES,
    // The queues of SGLang's prefill and decode servers, which its count of waiting requests leaves out.
    PREFILL_BOOTSTRAP_QUEUE,
    PREFILL_INFLIGHT_QUEUE,
    DECODE_PREALLOC_QUEUE,
    DECODE_TRANSFER_QUEUE,
    PREFIX_HITS,
    PREFIX_QUERIES,
    /** A counter that moves while an answer is generated, and not only when it ends. */
    GENERATED_TOKENS,
    PREFILLED_TOKENS,
    /** 0 while the engine sleeps. */
    AWAKE,
    /** One of any number that a config names. */
    CUSTOM,
    /** The only one that belongs to the whole page and not to a rank. */
    LORA;

    static final List<Quantity> TRANSFER_QUEUES =
            List.of(PREFILL_BOOTSTRAP_QUEUE, PREFILL_INFLIGHT_QUEUE, DECODE_PREALLOC_QUEUE, DECODE_TRANSFER_QUEUE);

    static Quantity of(Signal signal) {
        return switch (signal) {
            case WAITING -> WAITING;
            case RUNNING -> RUNNING;
            case KV_USAGE -> KV_USAGE;
        };
    }

    /** False for NaN. */
    boolean isPlausible(double value) {
        return switch (this) {
            case KV_USAGE -> value >= 0 && value <= 1;
            case BLOCK_TOKENS, BLOCKS, CACHE_TOKENS -> value >= 1;
            default -> value >= 0;
        };
    }
}
