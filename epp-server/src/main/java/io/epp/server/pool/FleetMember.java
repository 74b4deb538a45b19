package io.epp.server.pool;

import io.epp.datastore.fleet.NamedPool;
import io.epp.datastore.rules.ModelRules;
import io.epp.server.checks.PoolView;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * One pool's side of the connection that a fleet shares.
 *
 * @param indexBytes the pool's present share of the memory for prefix indexes
 */
record FleetMember(NamedPool pool, PoolConnection fleet, LongSupplier indexBytes) implements PoolConnection {
    @Override
    public ModelRules rules() {
        return pool.rules();
    }

    @Override
    public PoolView.@Nullable Cluster cluster() {
        PoolView.Cluster shared = fleet.cluster();
        return shared == null ? null : new PoolView.Cluster(shared.checks(), pool::selection);
    }

    @Override
    public void close() {}
}
