package io.epp.datastore.scrape;

import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Says whose turn it is. Members go round in order, once an interval, and turns are spaced as the budget demands, so
 * neither a start nor a late timer makes a storm.
 *
 * <p>A new member does not wait for the round. When both a new and a regular one are due they alternate, so churn at
 * most doubles a regular's wait.
 */
final class ScrapeSchedule<T> {
    /** How much unused budget is kept, so that a timer that fires a little late loses no turns. */
    static final Duration CATCH_UP = Duration.ofMillis(10);

    private final ScrapeBudget budget;
    private final Set<T> newMembers = new LinkedHashSet<>();
    /** Longest ago first. */
    private final Map<T, Long> lastTurns = new LinkedHashMap<>();

    private long spentUntil;
    private boolean newMemberWentLast;

    ScrapeSchedule(ScrapeBudget budget, long now) {
        this.budget = budget;
        spentUntil = now;
    }

    void add(T member) {
        newMembers.add(member);
    }

    void remove(T member) {
        newMembers.remove(member);
        lastTurns.remove(member);
    }

    /** Takes the next turn; null if none is due. */
    @Nullable
    T next(long now) {
        if (nanosUntilNext(now) > 0) {
            return null;
        }
        boolean regularGoes = newMembers.isEmpty() || (newMemberWentLast && nanosUntilRegular(now) <= 0);
        T member = (regularGoes ? lastTurns.keySet() : newMembers).iterator().next();
        remove(member);
        lastTurns.put(member, now);
        newMemberWentLast = !regularGoes;
        spentUntil = now - Math.min(now - spentUntil, CATCH_UP.toNanos()) + budget.spacingNanos();
        return member;
    }

    /** Not positive if a turn is due; an interval if there is no member. */
    long nanosUntilNext(long now) {
        return Math.max(spentUntil - now, newMembers.isEmpty() ? nanosUntilRegular(now) : 0);
    }

    private long nanosUntilRegular(long now) {
        long waited =
                lastTurns.isEmpty() ? 0 : now - lastTurns.values().iterator().next();
        return budget.interval().toNanos() - waited;
    }
}
