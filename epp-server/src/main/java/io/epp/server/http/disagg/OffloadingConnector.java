package io.epp.server.http.disagg;

import com.google.protobuf.ByteString;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.JsonObject;
import io.epp.server.http.Target;
import io.epp.server.request.Rejection;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Prefill offloads the blocks to its host's memory under an id that the proxy makes up, and decode pulls them from there. */
public final class OffloadingConnector extends SequentialConnector {
    public static final OffloadingConnector INSTANCE = new OffloadingConnector();

    private static final String DECODER = "remote_decoder";

    private OffloadingConnector() {}

    @Override
    public String name() {
        return "OFFLOADING";
    }

    @Override
    boolean namesBlocks() {
        return false;
    }

    @Override
    Predicate<String> unfitForPrefill(JsonObject body, Api api) {
        return SharedStorageConnector.INSTANCE.unfitForPrefill(body, api);
    }

    @Override
    Map<String, Object> askOfPrefill(String transferId) {
        return Map.of(DECODER, Map.of("kv_request_id", transferId));
    }

    @Override
    JsonObject tellDecode(JsonObject answer, Target prefill, String transferId, Forwarder forwarder) throws Rejection {
        ByteString parameters =
                LegBodies.jsonOf(Map.of("remote_prefiller", forwarder.settings().peerParameters(prefill, transferId)));
        return forwarder.objectOf(
                parameters.toByteArray(), Rejection.Reason.INTERNAL, "the hand-over's parameters cannot be written");
    }

    @Override
    @Nullable
    ByteString asPrefillLeg(JsonObject body, Api api, String ownIp) {
        JsonObject transfer = body.object(LegBodies.TRANSFER);
        return transfer == null || transfer.object(DECODER) == null
                ? null
                : LegBodies.withOnly(
                        body, Map.of(LegBodies.TRANSFER, transfer.edited(field -> !field.equals(DECODER), Map.of())));
    }
}
