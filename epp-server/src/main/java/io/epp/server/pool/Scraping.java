package io.epp.server.pool;

import io.epp.datastore.Datastore;
import io.epp.datastore.scrape.ScrapeSettings;
import io.epp.datastore.scrape.Scraper;

/** The scraper, which is started anew when a config changes its settings. */
final class Scraping implements AutoCloseable {
    private final Datastore datastore;
    private final PoolResources resources;
    private ScrapeSettings settings;
    private volatile Scraper scraper;

    Scraping(Datastore datastore, ScrapeSettings settings, PoolResources resources) {
        this.datastore = datastore;
        this.resources = resources;
        this.settings = settings;
        scraper = Scraper.start(datastore, settings, resources.clock, resources.scrapes);
    }

    Scraper scraper() {
        return scraper;
    }

    synchronized void apply(ScrapeSettings next) {
        if (!next.equals(settings)) {
            scraper.close();
            scraper = Scraper.start(datastore, next, resources.clock, resources.scrapes);
            settings = next;
        }
    }

    @Override
    public synchronized void close() {
        scraper.close();
    }
}
