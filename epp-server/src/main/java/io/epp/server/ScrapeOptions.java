package io.epp.server;

import io.epp.datastore.scrape.EngineMetric;
import io.epp.datastore.scrape.MetricSelector;
import io.epp.datastore.scrape.ScrapeSettings;
import io.epp.scheduling.plugins.ScrapePlugins.Engine;
import io.epp.scheduling.plugins.ScrapePlugins.Extractor;
import io.epp.scheduling.plugins.ScrapePlugins.Source;
import java.time.Duration;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that say how engines are scraped. */
final class ScrapeOptions {
    private static final String SELECTOR = "METRIC";

    enum Scheme {
        HTTP,
        HTTPS
    }

    @Option(
            names = "--refresh-metrics-interval",
            paramLabel = "DURATION",
            description = "Between scrapes of one endpoint. Default, or 0: 50ms.")
    @Nullable
    Duration interval;

    @Option(
            names = "--metrics-staleness-threshold",
            paramLabel = "DURATION",
            description = "Older values count as unknown. Default: 2s.")
    Duration staleAfter = ScrapeSettings.DEFAULTS.staleAfter();

    @Option(names = "--model-server-metrics-path", paramLabel = "PATH", description = "Default: /metrics.")
    @Nullable
    String path;

    @Option(names = "--model-server-metrics-port", paramLabel = "PORT", description = "Default: the endpoint's own.")
    @Nullable
    Integer port;

    @Option(names = "--model-server-metrics-scheme", paramLabel = "SCHEME", description = "http (default) or https.")
    @Nullable
    Scheme scheme;

    @Option(
            names = "--model-server-metrics-https-insecure-skip-verify",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "Default: true.")
    @Nullable
    Boolean skipVerify;

    @Option(
            names = "--max-scrapes-per-second",
            paramLabel = "N",
            description = "For the whole pool; past it, intervals stretch. Default: 2000.")
    int budget = ScrapeSettings.DEFAULTS.maxScrapesPerSecond();

    @Option(
            names = "--split-engine-ranks",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "Where one port serves several ranks, pick among them. Default: false.")
    boolean splitRanks;

    @Option(
            names = "--max-metrics-page-size",
            paramLabel = "SIZE",
            converter = Converters.Bytes.class,
            description = "A larger page is dropped. Default: 16MiB.")
    long maxPage = ScrapeSettings.DEFAULTS.maxPageBytes();

    @Option(
            names = "--total-queued-requests-metric",
            paramLabel = SELECTOR,
            description = "name or name{label=value}, tried before the built-in names; empty turns the metric off.")
    @Nullable
    String waiting;

    @Option(names = "--total-running-requests-metric", paramLabel = SELECTOR, description = "Likewise.")
    @Nullable
    String running;

    @Option(names = "--kv-cache-usage-percentage-metric", paramLabel = SELECTOR, description = "Likewise.")
    @Nullable
    String kvUsage;

    @Option(names = "--lora-info-metric", paramLabel = SELECTOR, description = "Likewise.")
    @Nullable
    String lora;

    @Option(names = "--cache-info-metric", paramLabel = SELECTOR, description = "Likewise.")
    @Nullable
    String cacheInfo;

    /** A flag that is given wins over the config. */
    ScrapeSettings settings(@Nullable Source declared, @Nullable Extractor extractor) throws CommandException {
        Source source = declared != null ? declared : new Source(null, null, null, null, null, null, null, null);
        List<Engine> engines = extractor == null ? List.of() : extractor.engineConfigs();
        ScrapeSettings usual = ScrapeSettings.DEFAULTS;
        try {
            Map<EngineMetric, List<MetricSelector>> names = new EnumMap<>(EngineMetric.class);
            put(names, EngineMetric.WAITING, waiting, engines.stream().map(Engine::queuedRequestsSpec));
            put(names, EngineMetric.RUNNING, running, engines.stream().map(Engine::runningRequestsSpec));
            put(names, EngineMetric.KV_USAGE, kvUsage, engines.stream().map(Engine::kvUsageSpec));
            put(names, EngineMetric.LORA, lora, engines.stream().map(Engine::loraSpec));
            put(names, EngineMetric.CACHE_INFO, cacheInfo, engines.stream().map(Engine::cacheInfoSpec));
            Duration every = firstOf(interval, source.interval(), Duration.ZERO);
            return new ScrapeSettings(
                    every.isZero() ? usual.interval() : every,
                    staleAfter,
                    scheme != null ? scheme == Scheme.HTTPS : "https".equals(source.scheme()),
                    !firstOf(skipVerify, source.insecureSkipVerify(), true),
                    firstOf(path, source.path(), usual.path()),
                    firstOf(port, source.port(), usual.port()),
                    maxPage,
                    names,
                    budget,
                    splitRanks,
                    extractor == null ? Map.of() : extractor.customMetrics());
        } catch (IllegalArgumentException e) {
            throw CommandException.usage("in the engine metrics settings: " + e.getMessage());
        }
    }

    private static <T> T firstOf(@Nullable T flag, @Nullable T configured, T usual) {
        return flag != null ? flag : configured != null ? configured : usual;
    }

    private static void put(
            Map<EngineMetric, List<MetricSelector>> names,
            EngineMetric metric,
            @Nullable String flag,
            Stream<String> configured) {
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
