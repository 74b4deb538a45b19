package io.epp.server.http.disagg;

import com.google.protobuf.ByteString;
import io.epp.server.body.request.JsonObject;
import io.epp.server.body.request.SteeringFields;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Makes a leg's body from the client's, with only the proxy's own fields for the connector in it. */
final class LegBodies {
    static final String TRANSFER = "kv_transfer_params";

    private LegBodies() {}

    /** The fields that only the proxy may set, and that it drops even where they are null. */
    static boolean isConnectorField(String field) {
        return field.equals(TRANSFER) || field.startsWith("bootstrap_");
    }

    /** Whether the body names a host or a rank. */
    static boolean steers(JsonObject body) {
        return SteeringFields.ALL.areIn(body.fields());
    }

    static JsonObject withoutSteering(JsonObject body) {
        return steers(body) ? SteeringFields.ALL.removedFrom(body) : body;
    }

    static ByteString withOnly(JsonObject original, Map<String, ByteString> fields) {
        return withoutSteering(original).edited(LegBodies::isConnectorField, fields);
    }

    /** @param transfer what prefill gave for the hand-over; null if there is nothing */
    static ByteString forDecode(JsonObject original, @Nullable JsonObject transfer) {
        return withOnly(original, transfer == null ? Map.of() : Map.of(TRANSFER, transfer.bytes()));
    }
}
