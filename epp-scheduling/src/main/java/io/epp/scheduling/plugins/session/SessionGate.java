package io.epp.scheduling.plugins.session;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Gate;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.RequestObserver;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.plugins.profile.Roles;
import io.epp.scheduling.plugins.support.Require;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Holds new sessions while those under way fill every KV cache, since one more would make them all evict each other. It needs no
 * header: a request continues a session if it contains the end of that session's last prompt. docs/tasks/admission.md says who waits.
 */
public final class SessionGate implements Gate, LeaseObserver, RequestObserver {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("session-gate", Parameters.class, SessionGate::new);

    /** A session is known by the hashes at the last few of these checkpoints in its last prompt, since clients rewrite the very end. */
    private static final int CHECKPOINT_BLOCKS = 8;

    private static final int MARKS = 3;
    private static final long LIFE = Duration.ofMinutes(30).toNanos();

    /** The share of follow-ups and the usual pause are learnt over this many requests. */
    private static final int WINDOW = 256;

    record Parameters(
            @Default("15m") Duration maxWait,
            @Default("0.7") double minFollowUpShare,
            @Default("0.95") double usableCapacityRatio,
            @Nullable String prefixMatchInfoProducerName) {
        Parameters {
            Require.between("maxWait, in s,", (double) maxWait.toSeconds(), 0, 1e6);
            Require.between("minFollowUpShare", minFollowUpShare, 0, 1);
            Require.between("usableCapacityRatio", usableCapacityRatio, 0.01, 100);
        }
    }

    /** All that outlives a reload. */
    private static final class Learnt {
        final SessionTable byMark = new SessionTable();
        final Residents residents = new Residents();
        final long[] pauses = new long[WINDOW];
        int pausesSeen;
        double followUpShare;

        /** Nine in ten follow-ups come within this time of their session's last answer. */
        long usualPause = Duration.ofSeconds(30).toNanos();
    }

    private final Parameters parameters;
    private final PrefixProducer prefixes;
    private final Learnt learnt;
    private final Line line = new Line();
    private final Cycle.Key<Session> session = new Cycle.Key<>(this::find);

    private SessionGate(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        prefixes = context.prefixes(parameters.prefixMatchInfoProducerName());
        learnt = context.keep("learnt", Learnt::new);
    }

    private Session find(Cycle cycle) {
        for (long mark : marksOf(cycle, Integer.MAX_VALUE)) {
            Session found = learnt.byMark.get(mark, cycle.now(), LIFE);
            // An older mark may lie in a system prompt that many sessions share.
            if (found != null && LongStream.of(found.marks).anyMatch(latest -> latest == mark)) {
                return found;
            }
        }
        return new Session(cycle.now());
    }

    /** The hashes at the prompt's last checkpoints, from its end backwards, and only in its second half. */
    private static long[] marksOf(Cycle cycle, int atMost) {
        List<Prompt.Sequence> sequences = cycle.request().prompt().sequences();
        if (sequences.size() != 1 || !cycle.request().generates()) {
            return new long[0];
        }
        Prompt.Sequence prompt = sequences.get(0);
        long scope = cycle.request().cacheScope();
        int last = prompt.tokens() / Prompt.BLOCK_TOKENS / CHECKPOINT_BLOCKS;
        return IntStream.iterate(last, checkpoint -> checkpoint > last / 2, checkpoint -> checkpoint - 1)
                .limit(atMost)
                .mapToLong(checkpoint -> scope ^ prompt.hash(checkpoint * CHECKPOINT_BLOCKS - 1))
                .toArray();
    }

    @Override
    public Duration hold(Cycle cycle, Placement placement) {
        if (learnt.followUpShare < parameters.minFollowUpShare()
                || !startsSession(cycle, placement)
                || (hasRoom(cycle) && !line.isAheadOf(cycle))) {
            return Duration.ZERO;
        }
        Duration left = parameters.maxWait().minusNanos(cycle.waited().nanos());
        if (left.isNegative() || left.isZero() || !cycle.waited().mayGoOn()) {
            throw new Refusal(
                    Refusal.Kind.OVERLOADED,
                    "sessions under way fill the engines' caches, so a new one cannot start yet");
        }
        line.onHeld(cycle);
        return left;
    }

    /** A short prompt, or one that is mostly cached, displaces little, and for one that no cache holds there will never be room. */
    private boolean startsSession(Cycle cycle, Placement placement) {
        int tokens = cycle.request().prompt().tokens();
        return cycle.get(session).turns == 0
                && cycle.servingEndpoints().stream().anyMatch(endpoint -> !(tokens > capacityOf(endpoint)))
                && marksOf(cycle, 1).length > 0
                && prefixes.match(cycle).matchedTokens(placement.destinations().get(0)) < tokens / 2;
    }

    /** An engine that does not give its cache's size is taken to have room. */
    private boolean hasRoom(Cycle cycle) {
        int tokens = cycle.request().prompt().tokens();
        return cycle.servingEndpoints().stream()
                .filter(endpoint ->
                        Roles.decodes(endpoint) && !endpoint.health().isFailing())
                .anyMatch(endpoint -> !(capacityOf(endpoint) > 0)
                        || learnt.residents.fits(
                                tokens, endpoint, capacityOf(endpoint), cycle.now() - learnt.usualPause));
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        if (!cycle.decodesOn(endpoint)) {
            return;
        }
        Session own = cycle.get(session);
        long[] marks = marksOf(cycle, MARKS);
        if (marks.length > 0) {
            learnt.followUpShare += ((own.turns > 0 ? 1 : 0) - learnt.followUpShare) / WINDOW;
        }
        if (own.turns > 0 && own.running == 0) {
            learnPause(cycle.now() - own.lastSeenAt);
        }
        learnt.residents.unseat(own);
        own.onTurnBegun(cycle, endpoint);
        own.marks = marks;
        for (long mark : marks) {
            learnt.byMark.put(mark, own, cycle.now(), LIFE);
        }
        if (marks.length > 0 && capacityOf(endpoint) > 0) {
            learnt.residents.seat(own);
            learnt.residents.makeRoom(endpoint, capacityOf(endpoint), cycle.now() - learnt.usualPause);
        }
    }

    private void learnPause(long nanos) {
        learnt.pauses[learnt.pausesSeen++] = nanos;
        if (learnt.pausesSeen == WINDOW) {
            Arrays.sort(learnt.pauses);
            learnt.usualPause = learnt.pauses[(int) (WINDOW * 0.9)];
            learnt.pausesSeen = 0;
        }
    }

    @Override
    public void onFinished(RequestSummary summary, @Nullable Cycle cycle) {
        if (cycle != null) {
            cycle.get(session).onSummary(summary);
        }
    }

    @Override
    public void onEnd(Cycle cycle, Endpoint endpoint) {
        Session own = cycle.get(session);
        if (cycle.decodesOn(endpoint)) {
            own.onTurnEnded(cycle);
            if (learnt.residents.has(own)) {
                learnt.residents.seat(own);
            }
        }
    }

    private double capacityOf(Endpoint endpoint) {
        return parameters.usableCapacityRatio() * endpoint.lastMetrics().tokensInAllTiers();
    }
}
