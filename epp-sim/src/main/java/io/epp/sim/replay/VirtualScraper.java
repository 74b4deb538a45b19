package io.epp.sim.replay;

import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.scrape.ScrapePace;
import io.epp.datastore.scrape.ScrapeSettings;
import io.epp.scheduling.api.Prompt;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.engine.EngineStats;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;

/** Scrapes one engine for every replica, in virtual time and at the picker's own pace. */
final class VirtualScraper {
    /** What one page costs real vLLM's API server. */
    private static final long PAGE_NANOS = Duration.ofMillis(12).toNanos();

    private final VirtualEngine engine;
    private final int slot;
    private final EngineModel model;
    private final List<Datastore> views;
    private final List<ScrapePace> paces;
    private final boolean isPaced;
    private final long interval;
    private final long longestPause;
    private long lastTurn;

    /** @param given zero to leave the interval to the pace */
    VirtualScraper(VirtualEngine engine, int slot, EngineModel model, List<Datastore> views, Duration given) {
        this.engine = engine;
        this.slot = slot;
        this.model = model;
        this.views = views;
        paces = Stream.generate(ScrapePace::new).limit(views.size()).toList();
        isPaced = given.isZero();
        interval = (isPaced ? ScrapeSettings.DEFAULTS.interval() : given).toNanos();
        longestPause = isPaced ? ScrapePace.LONGEST_PAUSE.toNanos() : 0;
        lastTurn = -interval;
    }

    /** Runs the engine up to the last turn before that time. Turns before the longest pause cannot matter to the next pick. */
    void runUntil(long time) {
        long latest = time - time % interval;
        for (long turn = Math.max(lastTurn + interval, latest - longestPause); turn <= latest; turn += interval) {
            engine.runUntil(turn);
            for (int replica = 0; replica < views.size(); replica++) {
                takeTurn(views.get(replica), paces.get(replica), turn);
            }
        }
        lastTurn = latest;
    }

    private void takeTurn(Datastore view, ScrapePace pace, long now) {
        Endpoint endpoint = view.snapshot().endpoints().get(slot);
        if (isPaced && !pace.isDue(List.of(endpoint), longestPause, now)) {
            view.noteSkippedScrape(endpoint);
            return;
        }
        pace.onPage(now, PAGE_NANOS);
        EngineStats stats = engine.engine().stats();
        var page = new EngineMetrics(
                stats.waiting(), stats.running(), stats.kvUsage(), Prompt.BLOCK_TOKENS, model.kvTokens(), null);
        long fresh = Math.max(ScrapeSettings.DEFAULTS.staleAfter().toNanos(), 3 * interval);
        view.report(endpoint, page.withOffloadTokens(model.cpuTokens()), now, now + fresh);
    }
}
