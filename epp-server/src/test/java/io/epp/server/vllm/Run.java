package io.epp.server.vllm;

/** Where a pool with roles must run a request. */
enum Run {
    SPLIT,
    DECODE_ALONE,
    /** Both are right, as long as a request that is not split is counted. */
    EITHER
}
