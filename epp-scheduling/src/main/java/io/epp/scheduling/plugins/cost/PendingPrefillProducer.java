package io.epp.scheduling.plugins.cost;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.EndpointState;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefillProducer;
import io.epp.scheduling.api.PrefixProducer;
import java.time.Duration;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Adds up the uncached tokens that each endpoint was sent and has not begun to answer. A streamed response shows when
 * its prefill ends. Any other is silent until it is complete, so it counts only while the engine's waiting gauge
 * leaves room for it.
 */
public final class PendingPrefillProducer implements PrefillProducer, LeaseObserver {
    public static final PluginType<Parameters> TYPE = new PluginType<>(
            DEFAULT,
            Parameters.class,
            (parameters, context) -> new PendingPrefillProducer(
                    context.prefixes(parameters.prefixMatchInfoProducerName()),
                    context.keep("backlogs", EndpointState::new)));

    /** With no gauge to go by, a request that is not streamed is taken to have been prefilled after this long. */
    private static final long ASSUMED_PREFILL_NANOS = Duration.ofSeconds(1).toNanos();

    record Parameters(@Nullable String prefixMatchInfoProducerName) {}

    private final PrefixProducer prefixes;
    private final EndpointState<Backlog> backlogs;

    /** Identifies a request in a backlog. */
    private final Cycle.Key<Ticket> ticket = new Cycle.Key<>(Ticket::new);

    private PendingPrefillProducer(PrefixProducer prefixes, EndpointState<Backlog> backlogs) {
        this.backlogs = backlogs;
        this.prefixes = prefixes;
    }

    @Override
    public long pendingTokens(Cycle cycle, Endpoint endpoint) {
        Backlog backlog = backlogs.get(endpoint);
        if (backlog == null) {
            return 0;
        }
        if (backlog.silent > 0) {
            double waiting = endpoint.freshMetrics(cycle.now()).waiting();
            if (Double.isNaN(waiting)) {
                backlog.dropSilentThatHaveStarted(cycle.now() - ASSUMED_PREFILL_NANOS, 0);
            } else {
                backlog.dropSilentThatHaveStarted(endpoint.scrapedAt(), (long) waiting);
            }
        }
        return backlog.tokens;
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        if (!cycle.prefillsOn(endpoint)) {
            return;
        }
        int uncached = cycle.request().prompt().tokens() - prefixes.match(cycle).matchedTokens(endpoint);
        backlogs.getOrCreate(endpoint, Backlog::new).add(cycle.get(ticket), uncached);
    }

    @Override
    public void onFirstChunk(Cycle cycle, Endpoint endpoint) {
        Backlog backlog = backlogs.get(endpoint);
        if (backlog != null) {
            backlog.remove(cycle.get(ticket));
            if (backlog.oldestFirst.isEmpty()) {
                backlogs.remove(endpoint);
            }
        }
    }

    @Override
    public void onEnd(Cycle cycle, Endpoint endpoint) {
        onFirstChunk(cycle, endpoint);
    }

    private static final class Ticket {
        private final long sentAt;
        private final boolean silent;

        Ticket(Cycle cycle) {
            sentAt = cycle.now();
            silent = !cycle.request().streaming();
        }
    }

    private static final class Backlog {
        private final Map<Ticket, Integer> oldestFirst = new LinkedHashMap<>();
        private long tokens;
        private int silent;
        private long checkedAt = Long.MIN_VALUE;

        void add(Ticket request, int uncached) {
            oldestFirst.put(request, uncached);
            tokens += uncached;
            silent += request.silent ? 1 : 0;
        }

        void remove(Ticket request) {
            Integer uncached = oldestFirst.remove(request);
            if (uncached != null) {
                tokens -= uncached;
                silent -= request.silent ? 1 : 0;
            }
        }

        /** Engines admit in order, so of the requests sent by then, all but the newest {@code waiting} have started. */
        void dropSilentThatHaveStarted(long time, long waiting) {
            if (time == checkedAt) {
                return;
            }
            checkedAt = time;
            var sent = oldestFirst.keySet().stream()
                    .takeWhile(request -> request.sentAt - time < 0)
                    .toList();
            sent.stream()
                    .limit(Math.max(0, sent.size() - waiting))
                    .filter(request -> request.silent)
                    .forEach(this::remove);
        }
    }
}
