package io.epp.scheduling.config;

import io.epp.scheduling.Policy;
import io.epp.scheduling.plugins.settings.FileDiscoveryPlugin;
import io.epp.scheduling.plugins.settings.ScrapePlugins;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.yaml.snakeyaml.DumperOptions;
import org.yaml.snakeyaml.Yaml;

/**
 * A loaded EndpointPickerConfig.
 *
 * @param document the config as maps and lists, with every default filled in and today's names
 * @param warnings what was accepted but is outdated or has no effect
 */
public record Config(
        Policy policy,
        @Nullable FileDiscoveryPlugin discovery,
        ScrapePlugins.@Nullable MetricsSource metricsSource,
        ScrapePlugins.@Nullable Extractor metricsExtractor,
        Map<String, Object> document,
        List<String> warnings,
        KeptState kept) {
    /** The document as one line of YAML. */
    public String effective() {
        return dump(DumperOptions.FlowStyle.FLOW).strip();
    }

    /** The same, laid out as a file. */
    public String effectiveFile() {
        return dump(DumperOptions.FlowStyle.BLOCK);
    }

    private String dump(DumperOptions.FlowStyle style) {
        var options = new DumperOptions();
        options.setDefaultFlowStyle(style);
        options.setSplitLines(false);
        options.setDereferenceAliases(true);
        return new Yaml(options).dump(document);
    }
}
