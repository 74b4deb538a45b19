package io.epp.scheduling.config.legacy;

import static java.util.Map.entry;

import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.config.schema.Schema;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.yaml.snakeyaml.Yaml;

/** Writes the config that the Go pickers of 2025, which had no file, took from environment variables. */
public final class LegacyEnvConfig {
    private static final String PREFIX = "prefix-cache-scorer";

    /** In the order in which they enter a profile. */
    private static final List<Map.Entry<String, String>> SWITCHES = List.of(
            entry("GIE_LOW_QUEUE_FILTER", "low-queue-filter"),
            entry("GIE_LORA_AFFINITY_FILTER", "lora-affinity-filter"),
            entry("GIE_LEAST_QUEUE_FILTER", "least-queue-filter"),
            entry("GIE_LEAST_KVCACHE_FILTER", "least-kv-cache-filter"),
            entry("KVCACHE_AWARE_SCORER", PREFIX),
            entry("PREFIX_AWARE_SCORER", PREFIX),
            entry("GIE_PREFIX_SCORER", PREFIX),
            entry("LOAD_AWARE_SCORER", "load-aware-scorer"),
            entry("SESSION_AWARE_SCORER", "session-affinity-scorer"),
            entry("GIE_KVCACHE_UTILIZATION_SCORER", "kv-cache-utilization-scorer"),
            entry("GIE_QUEUE_SCORER", "queue-scorer"));

    /** A type's parameter, and the variable that sets it. */
    private static final Map<String, Map.Entry<String, String>> TUNING = Map.of(
            "load-aware-scorer", entry("threshold", "LOAD_AWARE_SCORER_QUEUE_THRESHOLD"),
            "low-queue-filter", entry("threshold", "QUEUING_THRESHOLD_LORA"),
            "lora-affinity-filter", entry("threshold", "LORA_AFFINITY_THRESHOLD"));

    private final Environment environment;
    private final Map<String, Map<String, Object>> parametersByType = new LinkedHashMap<>();

    private LegacyEnvConfig(Environment environment) {
        this.environment = environment;
    }

    /** Empty if no switch is on. {@code precise} says whether the engines' KV events are there to be read. */
    public static Optional<String> textOf(Environment environment, boolean precise) throws InvalidDocumentException {
        return new LegacyEnvConfig(environment).write(precise);
    }

    private Optional<String> write(boolean precise) throws InvalidDocumentException {
        boolean split = Stream.of("PD_ENABLED", "ENABLE_PD_FILTER")
                        .filter(environment::isOn)
                        .count()
                > 0;
        List<Map<String, Object>> decode = switchedOn("");
        decode.addAll(inferenceExtensions());
        if (!split && decode.isEmpty()) {
            return Optional.empty();
        }
        List<Map<String, Object>> profiles = new ArrayList<>(List.of(profile("decode", decode)));
        if (split) {
            profiles.add(profile("prefill", switchedOn("PREFILL_")));
            parametersByType.put("pd-profile-handler", Map.of("threshold", number("PD_PROMPT_LEN_THRESHOLD", 100)));
            parametersByType.put("disagg-headers-handler", Map.of("setPrefillerUrl", true));
        }
        if (precise) {
            parametersByType.put(PrefixProducer.PRECISE, Map.of("speculativeIndexing", true));
            parametersByType.replace(PREFIX, Map.of("prefixMatchInfoProducerName", PrefixProducer.PRECISE));
        }
        List<Map<String, Object>> plugins = new ArrayList<>();
        parametersByType.forEach(
                (type, parameters) -> plugins.add(Map.of("type", type, "parameters", new HashMap<>(parameters))));
        return Optional.of(new Yaml()
                .dump(Map.of(
                        "apiVersion",
                        Schema.NEWEST_VERSION,
                        "kind",
                        Schema.KIND,
                        "plugins",
                        plugins,
                        "schedulingProfiles",
                        profiles)));
    }

    private List<Map<String, Object>> switchedOn(String stage) throws InvalidDocumentException {
        List<Map<String, Object>> references = new ArrayList<>();
        for (Map.Entry<String, String> each : SWITCHES) {
            if (environment.isOn(stage + "ENABLE_" + each.getKey())) {
                String type = each.getValue();
                references.add(
                        type.endsWith("-scorer") ? weighted(type, stage + each.getKey() + "_WEIGHT") : reference(type));
            }
        }
        return references;
    }

    private List<Map<String, Object>> inferenceExtensions() throws InvalidDocumentException {
        if (environment.isOn("ENABLE_REQ_HEADER_BASED_SCHEDULER_FOR_TESTING")) {
            return List.of(reference("header-based-testing-filter"));
        }
        List<Map<String, Object>> references = new ArrayList<>();
        if (environment.isOn("EXPERIMENTAL_USE_SCHEDULER_V2")) {
            references.add(weighted("queue-scorer", "QUEUE_SCORE_WEIGHT"));
            references.add(weighted("kv-cache-utilization-scorer", "KV_CACHE_SCORE_WEIGHT"));
            if (environment.isOn("ENABLE_PREFIX_CACHE_SCHEDULING")) {
                references.add(weighted(PREFIX, "PREFIX_CACHE_SCORE_WEIGHT"));
            }
        }
        return references;
    }

    /** In those releases a stage with no variable set picked at random. Here it gets the default policy. */
    private Map<String, Object> profile(String stage, List<Map<String, Object>> chosen)
            throws InvalidDocumentException {
        List<Map<String, Object>> references = new ArrayList<>(List.of(reference(stage + "-filter")));
        references.addAll(
                chosen.isEmpty() ? List.of(reference("load-bound-filter"), reference("cost-scorer")) : chosen);
        return Map.of("name", stage, "plugins", references);
    }

    private Map<String, Object> weighted(String type, String variable) throws InvalidDocumentException {
        reference(type);
        return Map.of("pluginRef", type, "weight", number(variable, 1));
    }

    private Map<String, Object> reference(String type) throws InvalidDocumentException {
        Map.Entry<String, String> tuning = TUNING.get(type);
        boolean tuned = tuning != null && environment.get(tuning.getValue()).isPresent();
        parametersByType.put(
                type, tuning != null && tuned ? Map.of(tuning.getKey(), number(tuning.getValue(), 0)) : Map.of());
        return Map.of("pluginRef", type);
    }

    private String number(String variable, int usual) throws InvalidDocumentException {
        String value = environment.get(variable).orElse(Integer.toString(usual));
        if (!value.matches("\\d{1,9}(\\.\\d+)?")) {
            throw new InvalidDocumentException(
                    "$" + variable + " must be a number that is not negative, got \"" + value + "\"");
        }
        return value;
    }
}
