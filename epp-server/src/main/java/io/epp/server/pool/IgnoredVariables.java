package io.epp.server.pool;

import java.util.List;
import java.util.regex.Pattern;

/** The environment variables of the Go pickers that are accepted, but have no effect. */
public final class IgnoredVariables {
    private static final Pattern VARIABLES = Pattern.compile(String.join(
            "|",
            "(PREFILL_)?(ENABLE_\\w+_(SCORER|FILTER)|\\w+_SCORER?_WEIGHT|(ENABLE_)?GIE_\\w+)",
            "PD_ENABLED|PD_PROMPT_LEN_THRESHOLD|PREFIX_(SCORER|CACHE)_\\w+|KVCACHE_INDEXER_REDIS_ADDR",
            "(KV_CACHE|LORA_AFFINITY|LOAD_AWARE_SCORER_QUEUE)_THRESHOLD|QUEUE_THRESHOLD_CRITICAL|QUEUING_THRESHOLD_LORA",
            "SD_\\w+_THRESHOLD|ENABLE_EXPERIMENTAL_\\w+|EXPERIMENTAL_USE_SCHEDULER_V2|ENABLE_PREFIX_CACHE_SCHEDULING",
            "ENABLE_REQ_HEADER_BASED_SCHEDULER_FOR_TESTING|(PREDICTION|TRAINING)_SERVER_URL"));

    private IgnoredVariables() {}

    /** Gives one notice if any of the unused variables is such a one, and else none. */
    public static List<String> notices(List<String> unused) {
        List<String> ignored =
                unused.stream().filter(VARIABLES.asMatchPredicate()).toList();
        return ignored.isEmpty()
                ? List.of()
                : List.of("these variables have no effect, because the config decides or nothing here needs them: "
                        + String.join(", ", ignored));
    }
}
