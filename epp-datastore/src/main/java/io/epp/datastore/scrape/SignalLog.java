package io.epp.datastore.scrape;

import static java.util.stream.Collectors.joining;

import io.epp.datastore.Signal;
import java.time.Duration;
import java.util.EnumSet;
import java.util.Locale;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tells the operator which of one endpoint's signals cannot be relied on, without repeating itself. */
final class SignalLog {
    /** The least time between two warnings of an outage, which bounds what a flapping endpoint logs. */
    static final Duration QUIET_PERIOD = Duration.ofMinutes(5);

    private static final Logger LOG = LoggerFactory.getLogger(SignalLog.class);

    private final String endpoint;
    private final Catalog catalog;
    private final Set<Signal> expected = EnumSet.allOf(Signal.class);
    private final Set<Signal> warnedAbsent = EnumSet.noneOf(Signal.class);
    private boolean everRead;
    private boolean warnedOfOutage;
    private boolean warnedOfTier;
    private long freshUntil;
    private long quietUntil;

    SignalLog(String endpoint, Catalog catalog, long now) {
        this.endpoint = endpoint;
        this.catalog = catalog;
        quietUntil = now;
        expected.removeIf(signal -> catalog.selectorsOf(Quantity.of(signal)).isEmpty());
    }

    void onPage(PageUrl url, Page page, long pageFreshUntil) {
        if (warnedOfOutage) {
            LOG.info("metrics of endpoint {} are fresh now, from {}", endpoint, url);
        }
        if (!everRead) {
            LOG.debug("first metrics of endpoint {}: {} from {}", endpoint, page.ranks(), page.namesRead());
        }
        everRead = true;
        warnedOfOutage = false;
        freshUntil = pageFreshUntil;

        if (!warnedOfTier && page.hasOffloadTierOfUnknownSize()) {
            warnedOfTier = true;
            LOG.warn(
                    "endpoint {} offloads its KV cache, but does not say how many tokens that tier holds; pass --cpu-cache-tokens, or its prefixes are forgotten too soon",
                    endpoint);
        }
        Set<Signal> newlyAbsent = EnumSet.noneOf(Signal.class);
        for (Signal signal : expected) {
            if (!page.namesRead().containsKey(Quantity.of(signal)) && warnedAbsent.add(signal)) {
                newlyAbsent.add(signal);
            }
        }
        if (!newlyAbsent.isEmpty()) {
            LOG.warn(
                    "signals of endpoint {} are absent and count as unknown: {} has no usable value for {}",
                    endpoint,
                    url,
                    namesTried(newlyAbsent));
        }
    }

    void onKeptFresh(long pageFreshUntil) {
        freshUntil = pageFreshUntil;
    }

    /** An answer can be so late that the last page goes stale before the scrape has failed. */
    void onStillWaiting(PageUrl url, long now) {
        if (everRead) {
            onFailure(url, "no complete answer yet", now);
        }
    }

    /** Says nothing while the last page is fresh. */
    void onFailure(PageUrl url, String cause, long now) {
        boolean fresh = everRead && now - freshUntil <= 0;
        if (fresh || warnedOfOutage || now - quietUntil < 0) {
            return;
        }
        warnedOfOutage = true;
        quietUntil = now + QUIET_PERIOD.toNanos();
        LOG.warn(
                "signals of endpoint {} {} and count as unknown: GET {}: {}; wanted {}",
                endpoint,
                everRead ? "are stale" : "have never been read",
                url,
                cause,
                namesTried(expected));
    }

    private String namesTried(Set<Signal> signals) {
        return signals.stream()
                .map(signal -> signal.name().toLowerCase(Locale.ROOT) + " " + catalog.selectorsOf(Quantity.of(signal)))
                .collect(joining(", "));
    }
}
