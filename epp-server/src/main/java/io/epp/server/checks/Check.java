package io.epp.server.checks;

import java.util.Locale;

/** The checks, by name. Those that need no traffic come first. */
public enum Check {
    API,
    RBAC,
    POOL,
    REACHABILITY,
    ENGINE,
    GAUGES,
    PLUGIN_INPUTS,
    KV_EVENTS,
    BLOCK_SIZE,
    INDEX_SIZE,
    TOKENIZER,
    STATE_STORE,
    ROLES,
    MODEL_LIST,
    SCORER_INPUT,
    SILENT_PUBLISHER,
    IDLE_RANK,
    CACHE_HITS,
    FAILING_ENGINE,
    TOKEN_COUNT,
    RENDER_ROUTE,
    SLOW_ENGINE;

    public String label() {
        return name().toLowerCase(Locale.ROOT);
    }
}
