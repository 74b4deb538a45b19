package io.epp.server.http.disagg;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.epp.server.body.request.JsonObject;
import io.epp.server.body.request.SteeringFields;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;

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

    static ByteString jsonOf(Object value) {
        return UnsafeByteOperations.unsafeWrap(JsonMapper.shared().writeValueAsBytes(value));
    }

    /** An object that has members, with those too. It shares the bytes of both. */
    static ByteString appended(ByteString object, Map<String, ByteString> fields) {
        if (fields.isEmpty()) {
            return object;
        }
        int close = object.size() - 1;
        while (object.byteAt(close) != '}') {
            close--;
        }
        ByteString joined = object.substring(0, close);
        for (Map.Entry<String, ByteString> field : fields.entrySet()) {
            joined = joined.concat(ByteString.copyFromUtf8(",\"" + field.getKey() + "\":"))
                    .concat(field.getValue());
        }
        return joined.concat(object.substring(close));
    }
}
