package io.epp.scheduling;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Filter;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * An endpoint that joins a busy pool is the least loaded by far, so any policy would send it everything, while its cache is
 * cold and its first requests are slow. Its load is therefore held to a growing share of the others'.
 */
final class SlowStartFilter implements Datastore.Listener, Filter {
    private static final double FIRST_SHARE = 0.1;

    private final Datastore datastore;
    private final Clock clock;
    private final long periodNanos;
    private final Map<Endpoint, Long> joinedAt = new ConcurrentHashMap<>();
    private @Nullable PoolSnapshot judged;
    private boolean wasBusy;

    SlowStartFilter(Datastore datastore, Clock clock, Duration period) {
        this.datastore = datastore;
        this.clock = clock;
        periodNanos = period.toNanos();
    }

    @Override
    public void onAdded(Endpoint endpoint) {
        long now = clock.nanos();
        PoolSnapshot pool = datastore.snapshot();
        if (!pool.equals(judged)) {
            judged = pool;
            wasBusy = pool.endpoints().stream().anyMatch(member -> member.load(now) > 0);
        }
        if (wasBusy) {
            joinedAt.put(endpoint, now);
        }
    }

    @Override
    public void onRemoved(Endpoint endpoint) {
        joinedAt.remove(endpoint);
    }

    /** Keeps every candidate if all of them have just joined. */
    @Override
    public List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates) {
        long now = cycle.now();
        joinedAt.values().removeIf(time -> now - time >= periodNanos);
        if (joinedAt.isEmpty()) {
            return candidates;
        }
        double usual = candidates.stream()
                .filter(candidate -> !joinedAt.containsKey(candidate))
                .mapToDouble(settled -> settled.load(now))
                .average()
                .orElse(Double.POSITIVE_INFINITY);
        return candidates.stream()
                .filter(candidate -> {
                    Long time = joinedAt.get(candidate);
                    return time == null
                            || candidate.load(now)
                                    < Math.max(
                                            1,
                                            usual
                                                    * Math.max(
                                                            FIRST_SHARE, (double) (now - time) / (double) periodNanos));
                })
                .toList();
    }
}
