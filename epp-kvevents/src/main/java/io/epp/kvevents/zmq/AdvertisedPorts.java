package io.epp.kvevents.zmq;

import io.epp.datastore.Address;

/**
 * Where an engine says that one rank publishes.
 *
 * @param host as in the engine's event endpoint; it is only ever shown or compared, never dialled
 * @param eventPort 0 if the endpoint is not a TCP one
 * @param replayPort 0 if there is none, or it is not a TCP one
 */
public record AdvertisedPorts(String host, int eventPort, int replayPort) {
    /** Whether vLLM binds such an endpoint. It connects to any other. */
    public boolean isWildcard() {
        return host.contains("*") || host.contains("::");
    }

    /** vLLM reports {@code tcp://*:0} as its own IP address and the port that it was given. */
    public boolean mayBeBoundAt(Address engine) {
        return eventPort != 0 && (isWildcard() || host.equals(engine.ip()) || host.equals("[" + engine.ip() + "]"));
    }
}
