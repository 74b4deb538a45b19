package io.epp.server.pool;

import io.epp.datastore.fleet.NamedPool;
import io.epp.datastore.kubernetes.TokenAuth;
import io.epp.datastore.rules.ModelRules;
import io.epp.server.checks.PoolView;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What keeps the datastore current. The defaults suit a pool that needs no cluster. Any thread. */
public interface PoolConnection extends AutoCloseable {
    /** Whether this replica should get traffic. */
    default boolean isReady() {
        return true;
    }

    /** Whether the first full reading has been applied. */
    default boolean isLoaded() {
        return true;
    }

    /** The pools of a fleet, oldest first. */
    default List<NamedPool> pools() {
        return List.of();
    }

    default boolean holdsElections() {
        return false;
    }

    /** Gives up leadership for good. Discovery goes on. */
    default void resign() {}

    default ModelRules rules() {
        return ModelRules.EMPTY;
    }

    /** For the checks. Null if the pool needs no cluster. */
    default PoolView.@Nullable Cluster cluster() {
        return null;
    }

    /** Null if the metrics need no token. */
    default @Nullable TokenAuth metricsAuth() {
        return null;
    }

    @Override
    void close();
}
