package io.epp.server.http.disagg;

import com.google.common.collect.ImmutableMap;
import io.epp.server.http.Target;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * How a proxy runs a request's legs.
 *
 * @param encoderCache null to run no encode stage
 * @param pullsFromPeers whether an engine is told of a peer that has its prompt cached
 * @param peerPort on which a pod's first rank offers its cache to peers
 * @param lentAuthorization for a request that has no such header; empty to add none
 */
public record LegSettings(
        Connector connector,
        @Nullable EncoderCache encoderCache,
        boolean pullsFromPeers,
        int peerPort,
        String lentAuthorization) {
    public static final int USUAL_PEER_PORT = 7777;
    public static final LegSettings DEFAULTS =
            new LegSettings(NixlConnector.INSTANCE, null, false, USUAL_PEER_PORT, "");

    /** How an encoder's embeddings reach the engine that needs them. */
    public enum EncoderCache {
        /** They meet in shared storage. */
        EC_EXAMPLE,
        /** The engine fetches them, by the parameters in the encoder's answer. */
        EC_NIXL
    }

    /** The parameters that name a peer's cache for one transfer. */
    Map<String, Object> peerParameters(Target peer, String transferId) {
        return ImmutableMap.of(
                "kv_request_id",
                transferId,
                "remote_host",
                peer.address().ip(),
                "remote_port",
                peerPort + peer.indexInPod());
    }

    /** Leaves out the key. */
    @Override
    public String toString() {
        return "legs by " + connector.name();
    }
}
