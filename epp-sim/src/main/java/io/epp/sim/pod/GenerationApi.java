package io.epp.sim.pod;

/** The APIs on which an engine generates text. Each also has a render route below its path. */
enum GenerationApi {
    CHAT("/v1/chat/completions"),
    COMPLETIONS("/v1/completions"),
    MESSAGES("/v1/messages"),
    RESPONSES("/v1/responses");

    private final String path;

    GenerationApi(String path) {
        this.path = path;
    }

    String path() {
        return path;
    }

    /** vLLM ignores {@code X-data-parallel-rank} on the Responses API. */
    boolean readsRankHeader() {
        return this != RESPONSES;
    }
}
