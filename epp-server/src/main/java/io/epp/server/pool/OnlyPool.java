package io.epp.server.pool;

import io.epp.server.request.PoolChooser;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The pool of a picker that has one, which gets the requests of every port. */
record OnlyPool(Pool pool) implements Pools {
    @Override
    public void serveOn(Ports ports) {}

    @Override
    public List<Pool> running() {
        return List.of(pool);
    }

    @Override
    public @Nullable List<PoolStatus> statuses() {
        return null;
    }

    @Override
    public PoolConnection connection() {
        return pool.connection();
    }

    @Override
    public boolean allowsReadiness() {
        return pool.watchdog().allowsReadiness();
    }

    @Override
    public PoolChooser onPort(int port) {
        return pool::services;
    }

    @Override
    public PoolChooser byModel() {
        return pool::services;
    }

    @Override
    public void close() {
        pool.close();
    }
}
