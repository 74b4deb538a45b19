package io.epp.datastore;

import java.util.List;

/** The pool's members at one moment. It never changes, so a request may keep it. */
public final class PoolSnapshot {
    static final PoolSnapshot EMPTY = new PoolSnapshot(List.of());

    private final List<Endpoint> endpoints;
    private final int slots;
    private final boolean hasRoles;
    private final boolean hasSplitPorts;

    PoolSnapshot(List<Endpoint> endpoints) {
        this.endpoints = List.copyOf(endpoints);
        slots = endpoints.stream().mapToInt(Endpoint::slot).max().orElse(-1) + 1;
        hasSplitPorts =
                endpoints.stream().anyMatch(endpoint -> endpoint.spec().engineRank() != EndpointSpec.WHOLE_PORT);
        hasRoles =
                endpoints.stream().anyMatch(endpoint -> endpoint.spec().labels().containsKey(EndpointSpec.ROLE_LABEL));
    }

    /** In discovery's order, and the engines of one port by rank. */
    public List<Endpoint> endpoints() {
        return endpoints;
    }

    /** Whether any member has a prefill/decode role. */
    public boolean hasRoles() {
        return hasRoles;
    }

    /** Whether any member is one of several ranks behind a port. */
    public boolean hasSplitPorts() {
        return hasSplitPorts;
    }

    /** The length of an array that can be indexed by every member's {@link Endpoint#slot()}. */
    public int slots() {
        return slots;
    }
}
