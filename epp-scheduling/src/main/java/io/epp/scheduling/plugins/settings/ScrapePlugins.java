package io.epp.scheduling.plugins.settings;

import io.epp.datastore.scrape.MetricSelector;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginType;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The entries that configure the scraper. They are only settings: the server does the scraping. */
public final class ScrapePlugins {
    public static final PluginType<MetricsSource> SOURCE =
            new PluginType<>("metrics-data-source", MetricsSource.class, (source, context) -> source);
    public static final PluginType<Extractor> EXTRACTOR =
            new PluginType<>("core-metrics-extractor", Extractor.class, (extractor, context) -> {
                if (extractor.engineConfigs().stream().anyMatch(Engine::namesWhatIsNotRead)) {
                    context.warn("of engineConfigs, the block size and count names have no effect");
                }
                return extractor;
            });

    /** Where the pages are. Null leaves a setting to the flags. */
    public record MetricsSource(
            @Nullable String scheme,
            @Nullable String path,
            @Nullable Integer port,
            @Nullable Boolean insecureSkipVerify,
            @Nullable Duration interval,
            @Nullable String caCertPath,
            @Nullable String clientCertPath,
            @Nullable String clientKeyPath)
            implements Plugin {
        public MetricsSource {
            if (scheme != null && !scheme.equals("http") && !scheme.equals("https")) {
                throw new IllegalArgumentException("scheme must be http or https, got " + scheme);
            }
        }
    }

    /** Further names to look for. Every engine's are tried on every page, so which engine a pod is need not be known. */
    public record Extractor(
            @Nullable String engineLabelKey, @Nullable String defaultEngine, List<Engine> engineConfigs)
            implements Plugin {
        /** The names to try for each attribute. */
        public Map<String, List<MetricSelector>> customMetrics() {
            return engineConfigs.stream()
                    .flatMap(engine -> engine.customMetrics().stream())
                    .collect(Collectors.groupingBy(
                            CustomMetric::attributeKey,
                            Collectors.mapping(
                                    metric -> MetricSelector.parse(metric.metricSpec()), Collectors.toList())));
        }
    }

    public record Engine(
            String name,
            @Nullable String queuedRequestsSpec,
            @Nullable String runningRequestsSpec,
            @Nullable String kvUsageSpec,
            @Nullable String loraSpec,
            @Nullable String cacheInfoSpec,
            @Nullable String cacheBlockSizeLabelName,
            @Nullable String cacheNumBlocksLabelName,
            @Nullable String cacheBlockSizeSpec,
            @Nullable String cacheNumBlocksSpec,
            List<CustomMetric> customMetrics) {
        public Engine {
            Stream.of(queuedRequestsSpec, runningRequestsSpec, kvUsageSpec, loraSpec, cacheInfoSpec)
                    .filter(spec -> spec != null && !spec.isBlank())
                    .forEach(MetricSelector::parse);
        }

        private boolean namesWhatIsNotRead() {
            return Stream.of(cacheBlockSizeLabelName, cacheNumBlocksLabelName, cacheBlockSizeSpec, cacheNumBlocksSpec)
                    .anyMatch(Objects::nonNull);
        }
    }

    public record CustomMetric(String attributeKey, String metricSpec) {
        public CustomMetric {
            MetricSelector.parse(metricSpec);
        }
    }

    private ScrapePlugins() {}
}
