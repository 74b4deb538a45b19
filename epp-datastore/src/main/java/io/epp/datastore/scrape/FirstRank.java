package io.epp.datastore.scrape;

import io.epp.datastore.EngineMetrics;
import io.netty.buffer.Unpooled;
import java.util.Collections;
import java.util.Map;
import java.util.Set;

/** Reads one metrics page for a command that runs no scraper. */
public final class FirstRank {
    private FirstRank() {}

    /** What the page says of its lowest rank, or of the whole engine if it numbers no ranks. */
    public static EngineMetrics of(byte[] text) {
        var reader = new PageReader(new Catalog(Map.of()));
        reader.feed(Unpooled.wrappedBuffer(text));
        Page page = reader.finish();
        if (page == null) {
            return EngineMetrics.UNKNOWN;
        }
        Set<Integer> ranks = page.rankNumbers();
        return (ranks.isEmpty() ? page : page.ofEngine(Collections.min(ranks))).combined();
    }
}
