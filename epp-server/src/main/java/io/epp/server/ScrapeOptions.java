package io.epp.server;

import io.epp.datastore.scrape.EngineMetric;
import io.epp.datastore.scrape.MetricSelector;
import io.epp.datastore.scrape.ScrapeSettings;
import java.time.Duration;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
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
            description = "Between scrapes of one endpoint. Default: 50ms.")
    Duration interval = ScrapeSettings.DEFAULTS.interval();

    @Option(
            names = "--metrics-staleness-threshold",
            paramLabel = "DURATION",
            description = "Older values count as unknown. Default: 2s.")
    Duration staleAfter = ScrapeSettings.DEFAULTS.staleAfter();

    @Option(names = "--model-server-metrics-path", paramLabel = "PATH", description = "Default: /metrics.")
    String path = ScrapeSettings.DEFAULTS.path();

    @Option(names = "--model-server-metrics-port", paramLabel = "PORT", description = "Default: the endpoint's own.")
    int port;

    @Option(names = "--model-server-metrics-scheme", paramLabel = "SCHEME", description = "http (default) or https.")
    Scheme scheme = Scheme.HTTP;

    @Option(
            names = "--model-server-metrics-https-insecure-skip-verify",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "Default: true.")
    boolean skipVerify = true;

    @Option(
            names = "--max-scrapes-per-second",
            paramLabel = "N",
            description = "For the whole pool; past it, intervals stretch. Default: 2000.")
    int budget = ScrapeSettings.DEFAULTS.maxScrapesPerSecond();

    @Option(
            names = "--split-engine-ranks",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "Where one vLLM port serves several ranks, pick among them. Default: false.")
    boolean splitRanks;

    @Option(
            names = "--max-metrics-page-size",
            paramLabel = "SIZE",
            converter = Units.Bytes.class,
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

    ScrapeSettings settings() throws CommandException {
        try {
            Map<EngineMetric, List<MetricSelector>> names = new EnumMap<>(EngineMetric.class);
            put(names, EngineMetric.WAITING, waiting);
            put(names, EngineMetric.RUNNING, running);
            put(names, EngineMetric.KV_USAGE, kvUsage);
            put(names, EngineMetric.LORA, lora);
            put(names, EngineMetric.CACHE_INFO, cacheInfo);
            return new ScrapeSettings(
                    interval,
                    staleAfter,
                    scheme == Scheme.HTTPS,
                    !skipVerify,
                    path,
                    port,
                    maxPage,
                    names,
                    budget,
                    splitRanks);
        } catch (IllegalArgumentException e) {
            throw CommandException.usage("in the engine metrics flags: " + e.getMessage());
        }
    }

    private static void put(Map<EngineMetric, List<MetricSelector>> names, EngineMetric metric, @Nullable String flag) {
        if (flag != null) {
            names.put(metric, flag.isBlank() ? List.of() : List.of(MetricSelector.parse(flag)));
        }
    }
}
