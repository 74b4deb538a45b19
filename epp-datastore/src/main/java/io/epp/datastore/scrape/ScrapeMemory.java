package io.epp.datastore.scrape;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.support.ByteQuota;
import io.epp.datastore.support.Throttle;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Limits what the pages of all ports take together. The scrape loop changes it, and any thread may read it. */
public final class ScrapeMemory {
    private static final Logger LOG = LoggerFactory.getLogger(Scraper.class);

    /** Larger pages leave half of the quota to those that hold no more than this, as one of eight ranks does. */
    private static final int ORDINARY_PAGE_BYTES = 16 << 10;

    private static final int BYTES_PER_NAME = 56;

    private final ByteQuota pages;
    private final long adapterBytes;
    private final ScrapeBudget budget;
    private final Throttle warnings;
    private final AtomicLong droppedAdapterLists = new AtomicLong();

    ScrapeMemory(ByteQuota pages, long adapterBytes, ScrapeBudget budget, Clock clock) {
        this.pages = pages;
        this.adapterBytes = adapterBytes;
        this.budget = budget;
        warnings = new Throttle(clock, Duration.ofMinutes(10));
    }

    /** What has been gathered from the pages that are still arriving. */
    public long usedBytes() {
        return pages.used();
    }

    public long limitBytes() {
        return pages.limit();
    }

    /** Pages whose adapters were left out for their size. */
    public long droppedAdapterLists() {
        return droppedAdapterLists.get();
    }

    /** Whether an unfinished page that held so many bytes may go on to hold that many. */
    boolean tryGrow(long from, long to) {
        return to == from
                || ((to <= ORDINARY_PAGE_BYTES || pages.used() + to - from <= pages.limit() / 2)
                        && pages.tryTake(to - from));
    }

    void giveBack(long bytes) {
        pages.giveBack(bytes);
    }

    /** The names outlast the page, so each port gets an equal part of their memory. */
    boolean hasRoomFor(EngineMetrics.Lora lora, Address source) {
        long allowed = adapterBytes / Math.max(1, budget.ports());
        long bytes = Stream.concat(lora.running().stream(), lora.waiting().stream())
                .mapToLong(name -> BYTES_PER_NAME + name.length())
                .sum();
        if (bytes <= allowed) {
            return true;
        }
        droppedAdapterLists.incrementAndGet();
        if (warnings.allows("adapters")) {
            LOG.warn(
                    "the adapters' names on the metrics page of {} take {} bytes, and a port has room for {}, so its adapters are unknown; raise the memory limit",
                    source,
                    bytes,
                    allowed);
        }
        return false;
    }
}
