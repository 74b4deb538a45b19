package io.epp.server.pool;

import io.epp.server.request.PoolChooser;
import io.epp.server.support.SetupException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The pools of a picker. Any thread may call. */
public interface Pools extends AutoCloseable {
    /** Starts the one pool that the settings name, or follows the many. */
    static Pools start(PoolSettings settings, SharedServices shared) throws SetupException {
        return shared.resources.isFleet ? new Fleet(settings, shared) : new OnlyPool(new Pool(settings, null, shared));
    }

    /** Opens and closes the ports that pools name. */
    interface Ports {
        /** Whether the port serves all pools, so that none owns it. */
        boolean isShared(int port);

        /** Listens on just those ports, besides the fixed ones. Gives the cause for each that cannot be opened. */
        Map<Integer, String> keepOpen(Set<Integer> ports);
    }

    /** Call once, when requests can be served. */
    void serveOn(Ports ports);

    /** Oldest first. */
    List<Pool> running();

    /** Null for a picker of one pool. */
    @Nullable
    List<PoolStatus> statuses();

    PoolConnection connection();

    /** Whether the pools have come far enough for the picker to be ready. */
    boolean allowsReadiness();

    PoolChooser onPort(int port);

    PoolChooser byModel();

    @Override
    void close();
}
