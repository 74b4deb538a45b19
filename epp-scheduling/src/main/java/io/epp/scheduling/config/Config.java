package io.epp.scheduling.config;

import io.epp.scheduling.Policy;
import io.epp.scheduling.plugins.FileDiscoveryPlugin;
import io.epp.scheduling.plugins.ScrapePlugins;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A loaded EndpointPickerConfig.
 *
 * @param effective the config as one line of YAML, with every default filled in and today's names
 * @param warnings what was accepted but is outdated or has no effect
 */
public record Config(
        Policy policy,
        @Nullable FileDiscoveryPlugin discovery,
        ScrapePlugins.@Nullable Source metricsSource,
        ScrapePlugins.@Nullable Extractor metricsExtractor,
        String effective,
        List<String> warnings) {}
