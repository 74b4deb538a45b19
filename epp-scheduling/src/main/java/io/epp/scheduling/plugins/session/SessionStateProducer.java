package io.epp.scheduling.plugins.session;

import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.RequestIdentity;
import io.epp.scheduling.api.RequestObserver;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.SessionProducer;
import io.epp.scheduling.plugins.flow.Identities;
import io.epp.scheduling.plugins.support.Require;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Follows the sessions that an {@code agent-identity} names. */
public final class SessionStateProducer implements SessionProducer, LeaseObserver, RequestObserver {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>(DEFAULT, Parameters.class, SessionStateProducer::new);

    record Parameters(
            @Default("3600") double evictionTtlSeconds,
            @Nullable Double evictionSweepSeconds) {
        Parameters {
            Require.between("evictionTtlSeconds", evictionTtlSeconds, 0.001, 1e9);
        }
    }

    private final RequestIdentity identity;
    private final SessionTable sessions;
    private final long lifeNanos;
    private final Cycle.Key<Optional<Session>> session = new Cycle.Key<>(this::find);

    SessionStateProducer(Parameters parameters, PluginContext context) {
        identity = context.require(context.firstOf(Identities.AGENT).orElse(Identities.AGENT), RequestIdentity.class);
        sessions = context.keep("sessions", SessionTable::new);
        lifeNanos = (long) (parameters.evictionTtlSeconds() * 1e9);
        if (parameters.evictionSweepSeconds() != null) {
            context.warn("evictionSweepSeconds has no effect: a session ends exactly at its TTL");
        }
    }

    /** A new session has no turns, and is remembered only once it is picked for. Null if the request names none. */
    @Nullable
    Session sessionOf(Cycle cycle) {
        return cycle.get(session).orElse(null);
    }

    private Optional<Session> find(Cycle cycle) {
        if (identity.of(cycle.request()).isEmpty()
                || !cycle.request().handling().runsModel()) {
            return Optional.empty();
        }
        return Optional.of(Objects.requireNonNullElseGet(
                sessions.get(keyOf(cycle), cycle.now(), lifeNanos), () -> new Session(cycle.now())));
    }

    private long keyOf(Cycle cycle) {
        return Hashing.xxh3_64().hashCharsToLong(identity.of(cycle.request()));
    }

    @Override
    public @Nullable State stateOf(Cycle cycle) {
        Session own = sessionOf(cycle);
        return own == null || own.turns == 0
                ? null
                : new State(
                        own.turns,
                        own.running,
                        own.completed,
                        own.inputTokens,
                        own.outputTokens,
                        own.lastTotalTokens,
                        own.firstSeenAt,
                        own.lastSeenAt);
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        Session own = sessionOf(cycle);
        if (own != null && cycle.decodesOn(endpoint)) {
            own.onTurnBegun(cycle, endpoint);
            sessions.put(keyOf(cycle), own, cycle.now(), lifeNanos);
        }
    }

    @Override
    public void onFinished(RequestSummary summary, @Nullable Cycle cycle) {
        Session own = cycle == null ? null : sessionOf(cycle);
        if (own != null) {
            own.onSummary(summary);
        }
    }

    @Override
    public void onEnd(Cycle cycle, Endpoint endpoint) {
        Session own = sessionOf(cycle);
        if (own != null && cycle.decodesOn(endpoint)) {
            own.onTurnEnded(cycle);
        }
    }
}
