package io.epp.sim.pod;

import io.epp.datastore.Address;
import tools.jackson.databind.JsonNode;

/** How KV gets from a prefill pod to a decode pod. None opens a connection, whatever address a request names. */
public abstract class KvConnector {
    KvConnector() {}

    /** vLLM's NIXL. All that the decode leg needs is in the prefill leg's reply, so it works between processes. */
    public static KvConnector nixl() {
        return new NixlConnector();
    }

    /** A store of that many tokens, in which all pods given this same object meet. */
    public static KvConnector sharedStorage(int tokens) {
        return new SharedStorage(tokens);
    }

    /**
     * How many sequences NIXL prefill legs hold that no decode leg has fetched. Only pods that were given this same
     * object count.
     */
    public int heldSequences() {
        return 0;
    }

    /** Called on the loop of the rank at that endpoint. */
    abstract Leg legOf(GenerationRequest request, JsonNode body, Address endpoint) throws ApiError;
}
