package io.epp.datastore.scrape;

import io.epp.datastore.Endpoint;
import java.time.Duration;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * Scrapes one endpoint until it is stopped. One tick per interval starts a scrape or checks on the one in progress, so
 * at most one is outstanding and none needs a timer of its own. Scrape loop only.
 */
final class EndpointPoller implements EngineConnection.Listener {
    /** For the whole scrape, from connecting to the last byte, so that a dripping page cannot extend it. */
    static final Duration TIMEOUT = Duration.ofSeconds(5);

    private static final Duration LONGEST_STAGGER = Duration.ofSeconds(1);
    private static final double GOLDEN_RATIO = 1.618033988749895;
    private static final int MAX_REDIRECTS = 3;

    private final ScrapeContext context;
    private final Endpoint endpoint;
    private final Backoff backoff;
    private final SignalLog log;
    private final PageUrl configuredUrl;
    private PageUrl url;
    private EngineConnection connection;
    private @Nullable Future<?> ticks;
    private boolean scraping;
    private long startedAt;
    private int redirects;

    EndpointPoller(ScrapeContext context, Endpoint endpoint) {
        this.context = context;
        this.endpoint = endpoint;
        backoff = new Backoff(context.settings().interval());
        log = new SignalLog(endpoint, context.catalog(), context.clock().nanos());
        configuredUrl = PageUrl.of(endpoint.address(), context.settings());
        url = configuredUrl;
        connection = new EngineConnection(context, this);
    }

    void start() {
        long interval = context.settings().interval().toNanos();
        // Multiples of the golden ratio spread evenly over the interval, however many endpoints there are.
        double phase = (endpoint.slot() * GOLDEN_RATIO) % 1;
        long stagger = (long) (phase * Math.min(interval, LONGEST_STAGGER.toNanos()));
        ticks = context.loop().scheduleAtFixedRate(this::tick, stagger, interval, TimeUnit.NANOSECONDS);
    }

    void stop() {
        if (ticks != null) {
            ticks.cancel(false);
        }
        connection.close();
    }

    private void tick() {
        long now = context.clock().nanos();
        if (scraping && now - startedAt >= TIMEOUT.toNanos()) {
            connection.close();
            onFailure(ScrapeFailure.TIMEOUT, "no complete answer in " + TIMEOUT.toSeconds() + " s");
        }
        if (scraping) {
            log.onStillWaiting(url, now);
        } else if (backoff.tick()) {
            scraping = true;
            startedAt = now;
            redirects = 0;
            fetch();
        }
    }

    private void fetch() {
        if (connection.isClosed()) {
            connection = new EngineConnection(context, this);
        }
        connection.fetch(url);
    }

    @Override
    public void onPage(Page page) {
        scraping = false;
        backoff.onSuccess();
        long freshUntil = context.clock().nanos() + context.settings().freshNanos();
        context.datastore().report(endpoint, page.combined(), startedAt, freshUntil);
        log.onPage(url, page, freshUntil);
        context.counts().addCompleted();
    }

    @Override
    public void onRedirect(String location) {
        PageUrl next = url.redirect(location);
        if (next == null) {
            onFailure(ScrapeFailure.STATUS, "redirected to " + location + ", which is not on the same origin");
        } else if (++redirects > MAX_REDIRECTS) {
            onFailure(ScrapeFailure.STATUS, "redirected more than " + MAX_REDIRECTS + " times");
        } else {
            url = next;
            fetch();
        }
    }

    @Override
    public void onKeepAliveExpired() {
        fetch();
    }

    @Override
    public void onFailure(ScrapeFailure cause, String detail) {
        scraping = false;
        backoff.onFailure();
        log.onFailure(url, detail, context.clock().nanos());
        context.counts().addFailed(cause);
        // The engine may have been replaced by one that does not have the remembered path.
        url = configuredUrl;
    }
}
