package io.epp.datastore.scrape;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Signal;
import io.epp.datastore.net.Transport;
import io.epp.datastore.support.HeapShare;
import io.netty.channel.EventLoopGroup;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.List;
import javax.net.ssl.SSLException;

/** Keeps the metrics of every endpoint in a datastore fresh, on one thread of its own. Any thread may call it. */
public final class Scraper implements AutoCloseable {
    private final EventLoopGroup loops;
    private final ScrapeContext context;
    /** Scrape loop only. */
    private final PoolPoller pool;

    private final Datastore.PortListener listener;

    private boolean closed;

    private Scraper(Datastore datastore, ScrapeSettings settings, Clock clock, long pageBytes, long adapterBytes) {
        var budget = new ScrapeBudget(settings);
        SslContext tls = settings.https() ? clientTls(settings.verifyCertificate()) : null;
        loops = Transport.newLoops("epp-scrape", 1);
        context = new ScrapeContext(
                datastore,
                settings,
                budget,
                clock,
                new Catalog(settings.names(), settings.custom()),
                loops.next(),
                tls,
                new ScrapeCounts(),
                new ScrapeMemory(pageBytes, adapterBytes, budget, clock));
        pool = new PoolPoller(context);
        listener = (added, removed) -> onLoop(() -> pool.change(added, removed));
    }

    /**
     * Scrapes the datastore's present and future endpoints until closed.
     *
     * @param clock measures freshness and the timeout; the interval passes in real time
     */
    public static Scraper start(Datastore datastore, ScrapeSettings settings, Clock clock) {
        return start(datastore, settings, clock, HeapShare.METRICS_PAGES.bytes(), HeapShare.ADAPTER_NAMES.bytes());
    }

    static Scraper start(Datastore datastore, ScrapeSettings settings, Clock clock, long pageBytes, long adapterBytes) {
        Scraper scraper = new Scraper(datastore, settings, clock, pageBytes, adapterBytes);
        scraper.onLoop(scraper.pool::start);
        datastore.subscribeToPorts(scraper.listener);
        return scraper;
    }

    /** The time between two scrapes of a port: the configured interval, or longer where the budget stretches it. */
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

    /** Closes every connection and waits for the thread to end. */
    @Override
    public void close() {
        context.datastore().unsubscribeFromPorts(listener);
        synchronized (this) {
            onLoop(pool::stop);
            closed = true;
        }
        Transport.shutDown(loops);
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
