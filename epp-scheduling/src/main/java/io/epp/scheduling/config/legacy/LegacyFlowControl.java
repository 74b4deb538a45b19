package io.epp.scheduling.config.legacy;

import io.epp.datastore.support.Findings;
import io.epp.datastore.support.YamlNode;
import io.epp.scheduling.config.schema.Schema;
import io.epp.scheduling.config.schema.Schema.Text;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Reads how older Go releases set up admission: by a top-level {@code saturationDetector} section, and by variables. */
public final class LegacyFlowControl {
    private static final Map<String, String> VARIABLES = Map.of(
            "SD_QUEUE_DEPTH_THRESHOLD", "queueDepthThreshold",
            "SD_KV_CACHE_UTIL_THRESHOLD", "kvCacheUtilThreshold",
            "SD_METRICS_STALENESS_THRESHOLD", "metricsStalenessThreshold");

    /**
     * What a config says of its saturation detector, in either layout.
     *
     * @param reference null if it names none
     * @param thresholds those in the top-level section
     */
    public record Detector(YamlNode at, @Nullable Text reference, Map<String, YamlNode> thresholds) {
        /** The thresholds, with the variables filling in those that the config leaves out. */
        public Map<String, YamlNode> parameters(Environment environment) {
            Map<String, YamlNode> all = new LinkedHashMap<>(thresholds);
            VARIABLES.forEach((variable, parameter) -> environment
                    .get(variable)
                    .ifPresent(value -> all.putIfAbsent(parameter, new YamlNode("$" + variable, 1, value))));
            return all;
        }
    }

    private LegacyFlowControl() {}

    /** Whether the variable that preceded the feature gate turns flow control on. */
    public static boolean isOn(Environment environment) {
        return environment.isOn("ENABLE_EXPERIMENTAL_FLOW_CONTROL_LAYER");
    }

    /** Warns if the config has the top-level section. A detector named under {@code flowControl} overrides that section. */
    public static Detector detector(YamlNode root, Schema.FlowControl section, Findings findings) {
        YamlNode old = root.field("saturationDetector");
        if (!old.isNull() && old.asMap() == null) {
            findings.error(old, "expected a map, got " + old.describe());
        }
        Map<String, YamlNode> inline = new LinkedHashMap<>(Objects.requireNonNullElse(old.asMap(), Map.of()));
        YamlNode oldReference = inline.remove("pluginRef");
        Text reference = section.saturationDetector() != null
                ? section.saturationDetector().pluginRef()
                : oldReference == null
                        ? null
                        : new Text(Objects.requireNonNullElse(oldReference.asText(), ""), oldReference);
        if (!old.isNull()) {
            findings.warn(
                    old,
                    section.saturationDetector() != null || (reference != null && !inline.isEmpty())
                            ? "has no effect beside the detector that is named"
                            : "is now flowControl.saturationDetector.pluginRef, with the thresholds on that plugin");
        }

        return new Detector(old, reference, inline);
    }
}
