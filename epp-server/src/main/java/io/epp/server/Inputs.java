package io.epp.server;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.scrape.ScrapeSettings;
import io.epp.datastore.yaml.InvalidDocumentException;
import io.epp.scheduling.Policy;
import io.epp.scheduling.config.Config;
import io.epp.server.checks.Sources;
import io.epp.server.metrics.Metrics;
import io.epp.server.models.ModelPoller;
import io.epp.server.tokens.Tokenizing;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** All that feeds the datastore and the indexes: discovery, the scraper and KV events. */
final class Inputs {
    final PoolConnection pool;
    final PrecisePath precise;
    final ModelPoller models;

    private final ServerOptions options;
    private final Datastore datastore;
    private final Clock clock;
    private final Scraping scraping;

    /** What it starts is closed with the parts. */
    Inputs(ServerOptions options, Config config, Datastore datastore, Metrics metrics, Clock clock, Parts parts)
            throws CommandException, InvalidDocumentException {
        this.options = options;
        this.datastore = datastore;
        this.clock = clock;
        scraping = parts.own(new Scraping(datastore, scrapeSettings(options, config), clock));
        metrics.watch(scraping::scraper);
        pool = parts.own(Discovery.start(options, config.discovery(), datastore, metrics, clock));
        String key = options.environment.getOrDefault("VLLM_API_KEY", "").strip();
        if (!key.chars().allMatch(letter -> letter > ' ' && letter <= '~')) {
            throw CommandException.usage("$VLLM_API_KEY must be printable ASCII without spaces");
        }
        String authorization = key.isEmpty() ? "" : "Bearer " + key;
        models = parts.own(new ModelPoller(datastore, clock, authorization));
        var engines = new Tokenizing.Engines(datastore, models::catalog, authorization);
        precise = parts.own(new PrecisePath(options, engines, metrics, clock));
        precise.apply(config.policy());
    }

    /** If it throws, the last config's settings still hold. */
    void apply(Config next) throws CommandException {
        ScrapeSettings settings = scrapeSettings(options, next);
        precise.apply(next.policy());
        scraping.apply(settings);
    }

    Sources forChecks(Supplier<Policy> policy, @Nullable Supplier<@Nullable String> storeProblem) {
        return new Sources(
                datastore,
                clock,
                policy,
                scraping::scraper,
                models,
                precise::running,
                precise::sources,
                pool.cluster(),
                storeProblem);
    }

    private static ScrapeSettings scrapeSettings(ServerOptions options, Config config) throws CommandException {
        return options.scraping.settings(config.metricsSource(), config.metricsExtractor());
    }
}
