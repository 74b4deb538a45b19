package io.epp.server.pool;

import io.epp.datastore.scrape.EngineMetric;
import io.epp.datastore.scrape.MetricSelector;
import io.epp.datastore.scrape.ScrapeSettings;
import io.epp.scheduling.plugins.settings.ScrapePlugins.Engine;
import io.epp.scheduling.plugins.settings.ScrapePlugins.Extractor;
import io.epp.scheduling.plugins.settings.ScrapePlugins.MetricsSource;
import io.epp.server.support.SetupException;
import java.time.Duration;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What overrides a config's settings for scraping. Null leaves a setting to the config.
 *
 * @param budget scrapes a second for the whole pool
 * @param metricNames tried before the config's names; a blank one switches the metric off
 */
public record ScrapeOverrides(
        @Nullable Duration interval,
        Duration staleAfter,
        @Nullable Boolean https,
        @Nullable Boolean skipVerify,
        @Nullable String path,
        @Nullable Integer port,
        long maxPage,
        int budget,
        boolean splitRanks,
        Map<EngineMetric, String> metricNames,
        long cpuCacheTokens) {

    public static final ScrapeOverrides NONE = new ScrapeOverrides(
            null,
            ScrapeSettings.DEFAULTS.staleAfter(),
            null,
            null,
            null,
            null,
            ScrapeSettings.DEFAULTS.maxPageBytes(),
            ScrapeSettings.DEFAULTS.maxScrapesPerSecond(),
            false,
            Map.of(),
            0);

    /** The config's settings with these applied. */
    public ScrapeSettings over(@Nullable MetricsSource declared, @Nullable Extractor extractor) throws SetupException {
        MetricsSource source =
                declared != null ? declared : new MetricsSource(null, null, null, null, null, null, null, null);
        List<Engine> engines = extractor == null ? List.of() : extractor.engineConfigs();
        ScrapeSettings usual = ScrapeSettings.DEFAULTS;
        try {
            Map<EngineMetric, List<MetricSelector>> names = new EnumMap<>(EngineMetric.class);
            put(names, EngineMetric.WAITING, engines.stream().map(Engine::queuedRequestsSpec));
            put(names, EngineMetric.RUNNING, engines.stream().map(Engine::runningRequestsSpec));
            put(names, EngineMetric.KV_USAGE, engines.stream().map(Engine::kvUsageSpec));
            put(names, EngineMetric.LORA, engines.stream().map(Engine::loraSpec));
            put(names, EngineMetric.CACHE_INFO, engines.stream().map(Engine::cacheInfoSpec));
            Duration every = firstOf(interval, source.interval(), Duration.ZERO);
            return new ScrapeSettings(
                    every.isZero() ? usual.interval() : every,
                    every.isZero(),
                    staleAfter,
                    https != null ? https : "https".equals(source.scheme()),
                    !firstOf(skipVerify, source.insecureSkipVerify(), true),
                    firstOf(path, source.path(), usual.path()),
                    firstOf(port, source.port(), usual.port()),
                    maxPage,
                    names,
                    budget,
                    splitRanks,
                    extractor == null ? Map.of() : extractor.customMetrics(),
                    cpuCacheTokens);
        } catch (IllegalArgumentException e) {
            throw SetupException.usage("in the engine metrics settings: " + e.getMessage());
        }
    }

    private static <T> T firstOf(@Nullable T flag, @Nullable T configured, T usual) {
        return flag != null ? flag : configured != null ? configured : usual;
    }

    private void put(Map<EngineMetric, List<MetricSelector>> names, EngineMetric metric, Stream<String> configured) {
        String flag = metricNames.get(metric);
        boolean switchedOff = flag != null && flag.isBlank();
        List<MetricSelector> selectors = Stream.concat(Stream.ofNullable(flag), configured)
                .filter(name -> name != null && !name.isBlank())
                .map(MetricSelector::parse)
                .toList();
        if (switchedOff || !selectors.isEmpty()) {
            names.put(metric, switchedOff ? List.of() : selectors);
        }
    }
}
