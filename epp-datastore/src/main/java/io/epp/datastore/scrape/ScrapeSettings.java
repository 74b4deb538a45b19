package io.epp.datastore.scrape;

import static java.util.stream.Collectors.toUnmodifiableMap;

import java.net.URI;
import java.net.URISyntaxException;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/**
 * How endpoints are scraped. A value that makes no sense is refused with an {@link IllegalArgumentException}.
 *
 * @param interval from the start of one scrape of a port to the start of the next, unless the budget stretches it
 * @param isPaced whether {@link ScrapePace} leaves out the scrapes that are not needed, so that the interval is only the shortest
 * @param staleAfter how long a page counts as fresh; three intervals if that is longer
 * @param verifyCertificate whether an engine's certificate must be trusted by the JVM and name the engine's IP address
 * @param path may have a query; a missing leading slash is added
 * @param port 0 for each endpoint's own; not applied to a pod that serves on several ports
 * @param names tried before the built-in names, which are still tried; an empty list switches the metric off
 * @param maxScrapesPerSecond the budget for the whole pool
 * @param splitEngineRanks whether a port whose page has several {@code engine} series becomes one endpoint for each
 * @param custom further metrics to read, by the key that plugins know them by
 * @param cpuCacheTokens the size of each rank's offload tier, where its page does not tell; 0 for none
 */
public record ScrapeSettings(
        Duration interval,
        boolean isPaced,
        Duration staleAfter,
        boolean https,
        boolean verifyCertificate,
        String path,
        int port,
        long maxPageBytes,
        Map<EngineMetric, List<MetricSelector>> names,
        int maxScrapesPerSecond,
        boolean splitEngineRanks,
        Map<String, List<MetricSelector>> custom,
        long cpuCacheTokens) {

    public static final ScrapeSettings DEFAULTS = new ScrapeSettings(
            Duration.ofMillis(50),
            true,
            Duration.ofSeconds(2),
            false,
            false,
            "/metrics",
            0,
            16L << 20,
            Map.of(),
            2000,
            false,
            Map.of(),
            0);

    public ScrapeSettings {
        require(interval.toMillis() >= 1, "the scrape interval must be at least 1 ms");
        require(!staleAfter.isNegative(), "the staleness threshold must not be negative");
        require(port >= 0 && port <= 65535, "the metrics port must be between 0 and 65535, got " + port);
        require(maxPageBytes >= 1, "the metrics page limit must be at least 1 byte, got " + maxPageBytes);
        require(maxScrapesPerSecond >= 1, "the scrape budget must be at least 1 a second, got " + maxScrapesPerSecond);
        require(cpuCacheTokens >= 0, "the size of the CPU cache must not be negative, got " + cpuCacheTokens);
        path = path.startsWith("/") ? path : "/" + path;
        try {
            new URI("http://host" + path);
        } catch (URISyntaxException invalid) {
            throw new IllegalArgumentException(
                    "the metrics path \"" + path + "\" is not a URL path: " + invalid.getReason(), invalid);
        }
        names = names.entrySet().stream()
                .collect(toUnmodifiableMap(Map.Entry::getKey, entry -> List.copyOf(entry.getValue())));
    }

    private static void require(boolean condition, String message) {
        if (!condition) {
            throw new IllegalArgumentException(message);
        }
    }
}
