package io.epp.server.body.request;

import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import io.epp.datastore.ScrapeNote;

/** The kind of engine that a pool runs, where the two treat the same request differently. */
public enum Dialect {
    /** vLLM, and any engine that is not known to be SGLang. */
    VLLM,
    SGLANG;

    /** The pool's dialect, taken from the first metrics page that names an engine. */
    public static Dialect of(PoolSnapshot pool) {
        for (Endpoint endpoint : pool.endpoints()) {
            ScrapeNote note = endpoint.scrapeNote();
            if (note != null && !note.engine().isEmpty()) {
                return note.engine().equals("sglang") ? SGLANG : VLLM;
            }
        }
        return VLLM;
    }

    /** Whether the engine reads the header that names a rank behind its port. */
    public boolean takesRankOn(Api api) {
        return switch (api) {
            case CHAT_COMPLETIONS, COMPLETIONS, MESSAGES -> true;
            case VLLM_GENERATE -> this == VLLM;
            case RESPONSES -> this == SGLANG;
            default -> false;
        };
    }
}
