package io.epp.scheduling.api;

/** What a plugin can declare about itself, so that the checks know what it needs from the pool. More may be added. */
public enum Trait {
    /** It reads the engines' LoRA metrics. The checks warn of an engine that has none. */
    READS_LORA_METRICS,
    /** It sends requests to a prefill endpoint first. The checks warn if no endpoint prefills. */
    SPLITS_REQUESTS,
    /** It can keep whole requests away from pods that only prefill. A pool with such pods needs one such plugin. */
    FILTERS_BY_ROLE,
    /** It reads the requests' latency targets. Without one such plugin, the flags for targets get a warning. */
    READS_LATENCY_TARGETS,
    /**
     * It reads more than a prompt's {@linkplain Prompt#head head} after the pick, so open requests keep all their hashes. That is
     * assumed of every observer and header writer that is not built in.
     */
    READS_WHOLE_PROMPT_LATER
}
