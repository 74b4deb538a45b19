package io.epp.server.pool;

import io.epp.datastore.fleet.NamedPool;
import io.epp.server.checks.Check;
import io.epp.server.checks.Finding;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How one of many pools stands.
 *
 * @param port the picker's port that it names; 0 for none
 * @param problem empty while it is serving
 * @param running null if it is missing or has not started
 */
public record PoolStatus(
        String name,
        int port,
        State state,
        String problem,
        @Nullable Pool running) {
    /** Whether gateways can use it, or why not. */
    public enum State {
        SERVING(""),
        NO_PORT("give the pool a port that is free"),
        SHARES_PORT("give each pool a port of its own, or name the one of --shared-port"),
        BROKEN("mend its config; it is tried again every few seconds"),
        MISSING("create the InferencePool, or take it out of --pool-name");

        private final String fix;

        State(String fix) {
            this.fix = fix;
        }
    }

    /** Empty while it is serving. */
    public List<Finding> findings() {
        return state == State.SERVING
                ? List.of()
                : List.of(new Finding(Check.POOL, Finding.Status.FAIL, null, problem, state.fix));
    }

    static PoolStatus missing(String name) {
        return new PoolStatus(name, NamedPool.NO_PORT, State.MISSING, "there is no such InferencePool", null);
    }

    static PoolStatus broken(NamedPool pool, String cause) {
        return new PoolStatus(pool.name(), pool.port(), State.BROKEN, "it cannot start: " + cause, null);
    }

    /**
     * A pool whose config has loaded.
     *
     * @param claimants every pool that names its port
     * @param unopened why that port cannot be opened, if so
     */
    static PoolStatus of(NamedPool pool, List<String> claimants, @Nullable String unopened, @Nullable Pool running) {
        int port = pool.port();
        if (unopened != null) {
            return new PoolStatus(
                    pool.name(), port, State.NO_PORT, "cannot listen on its port " + port + ": " + unopened, running);
        }
        return claimants.stream()
                .filter(other -> !other.equals(pool.name()))
                .findFirst()
                .map(other -> new PoolStatus(
                        pool.name(),
                        port,
                        State.SHARES_PORT,
                        "the pool " + other + " names its port " + port
                                + " too, so requests there are told apart only by their model",
                        running))
                .orElse(new PoolStatus(pool.name(), port, State.SERVING, "", running));
    }
}
