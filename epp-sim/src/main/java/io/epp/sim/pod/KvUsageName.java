package io.epp.sim.pod;

/** Under which name a pod exports its KV usage; vLLM has renamed the gauge. */
public enum KvUsageName {
    /** {@code vllm:kv_cache_usage_perc}, as from vLLM v0.11. */
    NEW,
    /** {@code vllm:gpu_cache_usage_perc}, as before v0.9.2. */
    OLD,
    /** Both, as in the releases between. */
    BOTH,
    /** Neither, to see what a picker does without the signal. */
    NONE
}
