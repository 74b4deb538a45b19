package io.epp.datastore.scrape;

import io.epp.datastore.net.Transport;
import io.epp.datastore.support.ByteQuota;
import io.epp.datastore.support.HeapShare;
import io.netty.channel.EventLoopGroup;
import java.util.concurrent.atomic.AtomicInteger;

/** The thread, the memory and the count of ports that the scrapers of a process share. Any thread may call. */
public final class ScrapeLoop implements AutoCloseable {
    final EventLoopGroup loops = Transport.newLoops("epp-scrape", 1);
    final AtomicInteger ports = new AtomicInteger();
    final ByteQuota pages;
    final long adapterBytes;

    public ScrapeLoop() {
        this(HeapShare.METRICS_PAGES.bytes(), HeapShare.ADAPTER_NAMES.bytes());
    }

    ScrapeLoop(long pageBytes, long adapterBytes) {
        pages = new ByteQuota(pageBytes);
        this.adapterBytes = adapterBytes;
    }

    /** For what has been gathered from the pages that are still arriving. */
    public ByteQuota pageMemory() {
        return pages;
    }

    @Override
    public void close() {
        Transport.shutDown(loops);
    }
}
