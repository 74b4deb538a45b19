package io.epp.server.cli.support;

import io.epp.server.support.SetupException;
import java.util.Map;

/** The engines' API key, which comes from the environment so that no process list shows it. */
public final class EngineKey {
    private EngineKey() {}

    /** Empty for none. */
    public static String from(Map<String, String> environment) throws SetupException {
        String key = environment.getOrDefault("VLLM_API_KEY", "").strip();
        if (!key.chars().allMatch(letter -> letter > ' ' && letter <= '~')) {
            throw SetupException.usage("$VLLM_API_KEY must be printable ASCII without spaces");
        }
        return key;
    }
}
