package io.epp.server.pool;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.scrape.ScrapeSettings;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.Policy;
import io.epp.scheduling.config.Config;
import io.epp.scheduling.plugins.latency.Speed;
import io.epp.scheduling.plugins.prefix.ApproxPrefixCacheProducer;
import io.epp.scheduling.plugins.settings.BuiltInEntries;
import io.epp.server.checks.PoolView;
import io.epp.server.metrics.KvMetrics;
import io.epp.server.metrics.Metrics;
import io.epp.server.models.ModelPoller;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import io.epp.server.tls.EngineAccess;
import io.epp.server.tokens.Tokenizing;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** All that feeds a pool's datastore and indexes: discovery, the scraper, model lists and KV events. */
final class PoolInputs {
    private static final Logger LOG = LoggerFactory.getLogger(PoolInputs.class);

    final PoolConnection connection;
    final KvEventFeed kvEvents;
    final ModelPoller models;
    private final ScrapeOverrides overrides;
    private final Datastore datastore;
    private final Clock clock;
    private final Scraping scraping;
    private final EngineSecurity security;
    private final PoolResources resources;
    private volatile EngineAccess access;

    /**
     * Starts the inputs.
     *
     * @param member null for a picker's only pool
     * @param onlyLooks for the doctor, which must not take a running server's Lease or ports
     */
    PoolInputs(
            PoolSettings settings,
            @Nullable FleetMember member,
            boolean onlyLooks,
            Config config,
            Datastore datastore,
            Metrics metrics,
            PoolResources resources,
            Closer closer)
            throws SetupException, InvalidDocumentException {
        this.datastore = datastore;
        clock = resources.clock;
        overrides = settings.scraping();
        security = settings.security();
        this.resources = resources;
        Scraping.Setup scrapes = scrapeSetup(config);
        access = accessBeside(scrapes, config);
        scraping = closer.own(new Scraping(datastore, scrapes, resources));
        metrics.watch(scraping::scraper);
        if (member != null && config.discovery() != null) {
            LOG.warn("the config's file-discovery has no effect, because this picker serves many pools");
        }
        connection = member != null
                ? member
                : closer.own(Discovery.start(
                        settings.discovery(), onlyLooks, config.discovery(), datastore, metrics, clock));

        models = closer.own(new ModelPoller(
                datastore, clock, this::access, resources.modelLists, resources.timer, resources.modelCalls));

        metrics.counter(
                "epp_model_list_failures_total",
                "Calls for an engine's model list that gave none",
                models::failedCalls);
        var engines = new Tokenizing.Engines(datastore, models::catalog, this::access, resources.tokenizerCalls);
        kvEvents = closer.own(new KvEventFeed(settings, onlyLooks, engines, metrics, resources));
        kvEvents.apply(config.policy());
    }

    /** If it throws, the last config's settings still hold. */
    void apply(Config next) throws SetupException {
        Scraping.Setup scrapes = scrapeSetup(next);
        EngineAccess before = access;
        access = accessBeside(scrapes, next);
        try {
            kvEvents.apply(next.policy());
        } catch (SetupException e) {
            access = before;
            throw e;
        }
        scraping.apply(scrapes);
    }

    /** How the engines' serving ports are reached. Any thread. */
    EngineAccess access() {
        return access;
    }

    /** What the indexes in use and the memory of tokens count for. Any thread. */
    long indexBytes(Policy policy) {
        KvMetrics.Watched precise = kvEvents.running();
        return policy.ofKind(ApproxPrefixCacheProducer.class).stream()
                        .mapToLong(index -> index.plugin().heapBytes())
                        .sum()
                + (precise == null
                        ? 0
                        : precise.producer().index().bytes() + precise.tokens().memoryBytes());
    }

    PoolView view(
            Supplier<Policy> policy,
            Supplier<Map<Endpoint, Speed>> speeds,
            @Nullable Supplier<@Nullable String> storeProblem) {
        return new PoolView(
                datastore,
                clock,
                policy,
                speeds,
                scraping::scraper,
                models,
                kvEvents::running,
                kvEvents::sources,
                connection.cluster(),
                storeProblem);
    }

    private Scraping.Setup scrapeSetup(Config config) throws SetupException {
        ScrapeSettings settings = overrides.over(config.metricsSource(), config.metricsExtractor());
        return new Scraping.Setup(
                settings,
                new EngineAccess(
                        resources.tls.of(security.forScrapes(settings, overrides, config.metricsSource())),
                        security.authorization()));
    }

    /** A port that serves its model list or its metrics over TLS serves everything so. */
    private EngineAccess accessBeside(Scraping.Setup scrapes, Config config) throws SetupException {
        var models = config.policy().ofKind(BuiltInEntries.SecuredModels.class);
        if (security.tls() == null && !models.isEmpty()) {
            return new EngineAccess(
                    resources.tls.of(EngineSecurity.tlsOf(models.get(0).plugin().source(), null)),
                    security.authorization());
        }
        return security.tls() == null && scrapes.settings().port() == 0
                ? scrapes.access()
                : new EngineAccess(resources.tls.of(security.tls()), security.authorization());
    }
}
