package io.epp.server.checks;

import static io.epp.server.checks.Finding.Status.FAIL;
import static io.epp.server.checks.Finding.Status.PENDING;
import static io.epp.server.checks.Finding.Status.WARN;

import io.epp.datastore.Endpoint;
import io.epp.datastore.Health;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Names each engine that is kept from its share, and why. */
public final class HealthChecks {
    private HealthChecks() {}

    /** Without traffic it can find only the engines that sleep. */
    public static List<Finding> of(PoolView view) {
        long now = view.clock().nanos();
        return view.endpoints().stream()
                .map(endpoint -> of(endpoint, now))
                .filter(Objects::nonNull)
                .toList();
    }

    /** Null for an endpoint that is sound. */
    private static @Nullable Finding of(Endpoint endpoint, long now) {
        Health.Cause cause = endpoint.health().cause(now);
        if (cause == null) {
            return null;
        }
        return switch (endpoint.health().state(now)) {
            case OK -> null;
            case BUSY ->
                Finding.of(
                        Check.FAILING_ENGINE,
                        WARN,
                        endpoint,
                        cause.wording() + ", and is passed over briefly",
                        fixOf(cause));
            case RECOVERING ->
                Finding.of(
                        Check.FAILING_ENGINE,
                        PENDING,
                        endpoint,
                        "it seems to be back, and gets its share once a probe gives output",
                        "");
            case FAILING ->
                Finding.of(
                        Check.FAILING_ENGINE,
                        FAIL,
                        endpoint,
                        cause.wording() + ", so it gets only probes",
                        fixOf(cause));
            case ASLEEP ->
                Finding.of(
                        Check.FAILING_ENGINE, FAIL, endpoint, cause.wording() + ", so it gets no work", fixOf(cause));
        };
    }

    private static String fixOf(Health.Cause cause) {
        return switch (cause) {
            case SERVER_ERRORS, ERROR_EVENTS -> "read the engine's log";
            case CUT_STREAMS -> "read the engine's log, and check any proxy between it and the gateway";
            case NO_PROGRESS ->
                "resume or restart the engine; if one step of it can take that long, raise --stall-timeout";
            case UNREACHABLE -> "check that the engine is up, and any network policy";
            case ASLEEP -> "wake it with POST /wake_up, or take it out of the pool";
            case BUSY -> "add engines, or raise the engine's limit on queued requests";
        };
    }
}
