package io.epp.datastore.scrape;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Signal;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import javax.net.ssl.SSLException;
import org.jspecify.annotations.Nullable;

/** Keeps the metrics of every endpoint in a datastore fresh, on the thread of a {@link ScrapeLoop}. Any thread may call it. */
public final class Scraper implements AutoCloseable {
    private final @Nullable ScrapeLoop ownLoop;
    private final ScrapeContext context;
    /** Scrape loop only. */
    private final PoolPoller pool;

    private final Datastore.PortListener listener;

    private boolean closed;

    private Scraper(
            Datastore datastore,
            ScrapeSettings settings,
            Clock clock,
            ScrapeLoop loop,
            boolean ownsLoop,
            @Nullable SslContext given,
            String authorization) {
        var budget = new ScrapeBudget(settings, loop.ports);
        SslContext tls = given == null && settings.https() ? clientTls(settings.verifyCertificate()) : given;
        ownLoop = ownsLoop ? loop : null;
        context = new ScrapeContext(
                datastore,
                settings,
                budget,
                clock,
                new Catalog(settings.names(), settings.custom()),
                loop.loops.next(),
                tls,
                authorization,
                new ScrapeCounts(),
                new ScrapeMemory(loop.pages, loop.adapterBytes, budget, clock));
        pool = new PoolPoller(context);
        listener = (added, removed) -> onLoop(() -> pool.change(added, removed));
    }

    /**
     * Scrapes the datastore's present and future endpoints until closed.
     *
     * @param clock measures freshness and the timeout; the interval passes in real time
     * @param tls null to leave TLS to the settings
     * @param authorization that header's value; empty for none
     */
    public static Scraper start(
            Datastore datastore,
            ScrapeSettings settings,
            Clock clock,
            ScrapeLoop loop,
            @Nullable SslContext tls,
            String authorization) {
        return new Scraper(datastore, settings, clock, loop, false, tls, authorization).started();
    }

    /** The same, on a loop of its own. */
    public static Scraper start(Datastore datastore, ScrapeSettings settings, Clock clock) {
        return new Scraper(datastore, settings, clock, new ScrapeLoop(), true, null, "").started();
    }

    static Scraper start(Datastore datastore, ScrapeSettings settings, Clock clock, long pageBytes, long adapterBytes) {
        return new Scraper(datastore, settings, clock, new ScrapeLoop(pageBytes, adapterBytes), true, null, "")
                .started();
    }

    private Scraper started() {
        onLoop(pool::start);
        context.datastore().subscribeToPorts(listener);
        return this;
    }

    /** The shortest time between two scrapes of a port: the configured interval, or longer where the budget stretches it. */
    public Duration effectiveInterval() {
        return context.budget().interval();
    }

    public ScrapeMemory memory() {
        return context.memory();
    }

    public ScrapeSettings settings() {
        return context.settings();
    }

    /** The names that are tried; none if the signal is switched off. */
    public List<MetricSelector> namesOf(Signal signal) {
        return context.catalog().selectorsOf(Quantity.of(signal));
    }

    /** Pages that were read to the end and published. */
    public long completedScrapes() {
        return context.counts().completed();
    }

    public long failedScrapes(ScrapeFailure cause) {
        return context.counts().failed(cause);
    }

    /** Closes every connection. */
    @Override
    public void close() {
        context.datastore().unsubscribeFromPorts(listener);
        synchronized (this) {
            onLoop(pool::stop);
            closed = true;
        }
        if (ownLoop != null) {
            ownLoop.close();
        }
    }

    /** Does nothing after {@link #close()}, when the loop would refuse the task, so closing twice is harmless. */
    private synchronized void onLoop(Runnable task) {
        if (!closed) {
            context.loop().execute(task);
        }
    }

    private static SslContext clientTls(boolean verifyCertificate) {
        SslContextBuilder builder = SslContextBuilder.forClient().endpointIdentificationAlgorithm("HTTPS");
        if (!verifyCertificate) {
            builder.trustManager(InsecureTrustManagerFactory.INSTANCE).endpointIdentificationAlgorithm(null);
        }
        try {
            return builder.build();
        } catch (SSLException failure) {
            throw new UncheckedIOException("cannot set up TLS for scraping: " + failure.getMessage(), failure);
        }
    }
}
