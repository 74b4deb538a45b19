package io.epp.server.pool;

import io.epp.datastore.Datastore;
import io.epp.datastore.scrape.ScrapeSettings;
import io.epp.datastore.scrape.Scraper;
import io.epp.server.tls.EngineAccess;

/** The scraper, which is started anew when a config changes its settings. */
final class Scraping implements AutoCloseable {
    private final Datastore datastore;
    private final PoolResources resources;
    private Setup setup;
    private volatile Scraper scraper;

    /** How the pages are asked for. */
    record Setup(ScrapeSettings settings, EngineAccess access) {}

    Scraping(Datastore datastore, Setup setup, PoolResources resources) {
        this.datastore = datastore;
        this.resources = resources;
        this.setup = setup;
        scraper = start(setup);
    }

    private Scraper start(Setup with) {
        return Scraper.start(
                datastore,
                with.settings(),
                resources.clock,
                resources.scrapes,
                with.access().tls(),
                with.access().authorization());
    }

    Scraper scraper() {
        return scraper;
    }

    synchronized void apply(Setup next) {
        if (!next.equals(setup)) {
            scraper.close();
            scraper = start(next);
            setup = next;
        }
    }

    @Override
    public synchronized void close() {
        scraper.close();
    }
}
