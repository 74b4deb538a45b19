package io.epp.sim.pod;

import io.epp.kvevents.KvEvent;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.ByteBufUtil;
import io.netty.channel.EventLoop;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** The ranks behind one port. They share the port's event loop, so nothing here needs a lock. */
final class RankGroup {
    private final PodSettings settings;
    private final EventLoop loop;
    private final List<Rank> ranks = new ArrayList<>();
    private final MetricsPage page = new MetricsPage();
    private final AdapterSeries adapterSeries;
    private int nextOnTie;

    RankGroup(PodSettings settings, EventLoop loop) {
        this.settings = settings;
        this.loop = loop;
        adapterSeries = new AdapterSeries(settings.adapters().size());
    }

    /** Call it before the port accepts connections. */
    Rank add(int number, RandomGenerator random, @Nullable Consumer<List<KvEvent>> publisher) {
        var rank = new Rank(number, settings, loop, random, publisher, page);
        ranks.add(rank);
        return rank;
    }

    List<Rank> ranks() {
        return ranks;
    }

    /** The rank with the header's index, or the least loaded one if the header is absent or not an integer. */
    Rank choose(@Nullable String rankHeader) throws ApiError {
        if (rankHeader == null || !rankHeader.matches("[+-]?\\d{1,18}")) {
            return leastLoaded();
        }
        long index = Long.parseLong(rankHeader);
        if (index < 0 || index >= ranks.size()) {
            throw ApiError.badRequest(
                    null, "data_parallel_rank " + index + " is out of range [0, " + ranks.size() + ").");
        }
        return ranks.get((int) index);
    }

    /** One dead engine takes its whole port down. */
    boolean isDead() {
        return ranks.stream().anyMatch(Rank::isDead);
    }

    /** Says whether every rank's cache was emptied. */
    boolean resetCaches() {
        boolean all = true;
        for (Rank rank : ranks) {
            all &= rank.resetCache();
        }
        return all;
    }

    ByteBuf metricsPage(ByteBufAllocator allocator) {
        ranks.forEach(Rank::updateMetrics);
        ByteBuf text = page.render(allocator);
        if (!settings.adapters().isEmpty()) {
            List<String> inUse = settings.adapters().stream()
                    .filter(adapter -> ranks.stream().anyMatch(rank -> rank.hasRequestFor(adapter)))
                    .toList();
            ByteBufUtil.writeUtf8(text, adapterSeries.render(inUse));
        }
        return text;
    }

    private Rank leastLoaded() {
        Rank best = ranks.get(nextOnTie);
        for (int i = 1; i < ranks.size(); i++) {
            Rank rank = ranks.get((nextOnTie + i) % ranks.size());
            if (load(rank) < load(best)) {
                best = rank;
            }
        }
        nextOnTie = (nextOnTie + 1) % ranks.size();
        return best;
    }

    private static int load(Rank rank) {
        var stats = rank.stats();
        return stats.waiting() + stats.running();
    }
}
