package io.epp.datastore.scrape;

import static io.epp.datastore.EndpointSpec.WHOLE_PORT;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.Port;
import io.epp.datastore.ScrapeNote;
import io.epp.datastore.Vitals;
import java.time.Duration;

/** Scrapes one port when it is given a turn, with at most one scrape outstanding. Has no timer. Scrape loop only. */
final class PortPoller implements EngineConnection.Listener {
    /** For the whole scrape, from connecting to the last byte, so that a dripping page cannot extend it. */
    static final Duration TIMEOUT = Duration.ofSeconds(5);

    private static final int MAX_REDIRECTS = 3;

    private final ScrapeContext context;
    private final Port port;
    private final RankSplitter splitter;
    private final Backoff backoff = new Backoff();
    private final ScrapePace pace = new ScrapePace();
    private final SignalLog log;
    private PageUrl configuredUrl;
    private PageUrl url;
    private EngineConnection connection;
    private String engineName = "";
    private boolean scraping;
    private long startedAt;
    private long startedInRealTime;
    private int redirects;
    private long readAt;
    private long freshUntil;

    PortPoller(ScrapeContext context, Port port, RankSplitter splitter) {
        this.context = context;
        this.port = port;
        this.splitter = splitter;
        long now = context.clock().nanos();
        log = new SignalLog(port.toString(), context.catalog(), now);
        freshUntil = now - 1;
        configuredUrl = PageUrl.of(port.address(), context.settings());
        url = configuredUrl;
        connection = new EngineConnection(context, this);
    }

    /** Fetches the page from there from now on; at first it comes from the port's own address. */
    void aimAt(Address address) {
        if (!address.equals(configuredUrl.address())) {
            stop();
            configuredUrl = PageUrl.of(address, context.settings());
            url = configuredUrl;
        }
    }

    void stop() {
        scraping = false;
        connection.close();
    }

    void takeTurn() {
        if (!scraping && !isDue()) {
            port.endpoints().values().forEach(context.datastore()::noteSkippedScrape);
        } else if (!scraping && backoff.tick(context.budget().interval())) {
            scraping = true;
            startedAt = context.clock().nanos();
            startedInRealTime = System.nanoTime();
            redirects = 0;
            fetch();
        }
    }

    void checkProgress(long now) {
        if (!scraping) {
            return;
        }
        if (now - startedAt >= TIMEOUT.toNanos()) {
            connection.close();
            onFailure(ScrapeFailure.TIMEOUT, "no complete answer in " + TIMEOUT.toSeconds() + " s");
        } else {
            log.onStillWaiting(url, now);
        }
    }

    /** Lets the last page last until its successor, which the budget has put off. A stale page stays stale. */
    void stretchFreshness(long now) {
        long stretched = readAt + context.budget().freshNanos();
        if (now - freshUntil <= 0 && stretched - freshUntil > 0) {
            freshUntil = stretched;
            port.endpoints().values().forEach(endpoint -> context.datastore().keepFresh(endpoint, stretched));
            log.onKeptFresh(stretched);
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
        long askedAt = startedAt;
        readAt = context.clock().nanos();
        freshUntil = readAt + context.budget().freshNanos();
        engineName = page.engineName();
        if (context.settings().cpuCacheTokens() > 0) {
            page.assumeOffloadTier(context.settings().cpuCacheTokens());
        }
        EngineMetrics whole = page.combined();
        pace.onPage(startedInRealTime, System.nanoTime() - startedInRealTime);
        report(page, whole, askedAt);
        if (context.settings().splitEngineRanks()) {
            splitter.onPage(port, page, readAt, () -> report(page, whole, askedAt));
        }
        log.onPage(url, page, freshUntil);
        context.counts().addCompleted();
    }

    private boolean isDue() {
        return !context.settings().isPaced()
                || pace.isDue(port.endpoints().values(), context.budget().longestPauseNanos(), System.nanoTime());
    }

    private void report(Page page, EngineMetrics whole, long askedAt) {
        port.endpoints().forEach((engine, endpoint) -> {
            Page own = engine == WHOLE_PORT ? page : page.ofEngine(engine);
            EngineMetrics metrics = engine == WHOLE_PORT ? whole : own.combined();
            if (engine == WHOLE_PORT) {
                context.datastore().reportRanks(endpoint, page.rankNumbers());
            }
            context.datastore().report(endpoint, metrics, askedAt, freshUntil);
            context.datastore().noteVitals(endpoint, own.tokens(), own.isAsleep(), readAt);
            context.datastore().noteScrape(endpoint, new ScrapeNote(engineName, null));
        });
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
        splitter.onFailure(port);
        long now = context.clock().nanos();
        log.onFailure(url, detail, now);
        context.counts().addFailed(cause);
        var note = new ScrapeNote(engineName, "GET " + url + ": " + detail);
        for (Endpoint endpoint : port.endpoints().values()) {
            context.datastore().noteScrape(endpoint, note);
            context.datastore().noteNoPage(endpoint, reachAfter(cause), now);
        }
        // The engine may have been replaced by one that does not have the remembered path.
        url = configuredUrl;
    }

    private Vitals.Reach reachAfter(ScrapeFailure cause) {
        return switch (cause) {
            case CONNECT -> url.address().equals(port.address()) ? Vitals.Reach.REFUSED : Vitals.Reach.SILENT;
            case TIMEOUT -> Vitals.Reach.SILENT;
            default -> Vitals.Reach.ANSWERS;
        };
    }
}
