package io.epp.server.cli;

import io.epp.datastore.scrape.EngineMetric;
import io.epp.datastore.scrape.ScrapeSettings;
import io.epp.server.cli.support.Converters;
import io.epp.server.pool.ScrapeOverrides;
import java.time.Duration;
import java.util.EnumMap;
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
            description =
                    "Between scrapes of one endpoint. Default, or 0: from 50ms to 1s, as routing needs and the engine can afford.")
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
            names = "--cpu-cache-tokens",
            paramLabel = "N",
            description = "The size of each rank's KV offload tier, where its metrics do not tell. Default: none.")
    long cpuCacheTokens;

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

    ScrapeOverrides overrides() {
        Map<EngineMetric, String> names = new EnumMap<>(EngineMetric.class);
        names.compute(EngineMetric.WAITING, (metric, none) -> waiting);
        names.compute(EngineMetric.RUNNING, (metric, none) -> running);
        names.compute(EngineMetric.KV_USAGE, (metric, none) -> kvUsage);
        names.compute(EngineMetric.LORA, (metric, none) -> lora);
        names.compute(EngineMetric.CACHE_INFO, (metric, none) -> cacheInfo);
        Boolean https = scheme == null ? null : Boolean.valueOf(scheme == Scheme.HTTPS);
        return new ScrapeOverrides(
                interval,
                staleAfter,
                https,
                skipVerify,
                path,
                port,
                maxPage,
                budget,
                splitRanks,
                names,
                cpuCacheTokens);
    }
}
