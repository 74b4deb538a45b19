package io.epp.server.extproc;

import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import io.envoyproxy.envoy.config.core.v3.HeaderValue;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpHeaders;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.epp.server.request.GatewayReport;
import io.epp.server.request.Headers;
import io.epp.server.request.SubsetHint;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Reads the gateway's messages. */
final class Messages {

    private static final String SUBSET_NAMESPACE = "envoy.lb.subset_hint";
    private static final String ATTEMPTS =
            "metadata.filter_metadata['" + ExtProcSettings.RETRY_NAMESPACE + "'].attempts";

    private Messages() {}

    static Headers headers(HttpHeaders message) {
        Map<String, String> values = new HashMap<>();
        for (HeaderValue header : message.getHeaders().getHeadersList()) {
            String value = header.getRawValue().isEmpty()
                    ? header.getValue()
                    : header.getRawValue().toStringUtf8();
            values.putIfAbsent(header.getKey().toLowerCase(Locale.ROOT), value);
        }
        return new Headers(values);
    }

    /** Null if the message has no hint; an empty hint allows nothing. */
    static @Nullable SubsetHint subset(ProcessingRequest message) {
        return endpointsIn(message, SUBSET_NAMESPACE, Headers.SUBSET);
    }

    /** The attributes come under the name of the gateway's filter, which an operator may change. */
    static GatewayReport report(ProcessingRequest message) {
        Struct attributes =
                message.getAttributesMap().values().stream().findFirst().orElse(Struct.getDefaultInstance());
        return new GatewayReport(
                endpointsIn(message, ExtProcSettings.LB_NAMESPACE, Headers.SERVED),
                attributes
                        .getFieldsOrDefault(ATTEMPTS, Value.getDefaultInstance())
                        .getStringValue(),
                attributes
                        .getFieldsOrDefault("response.code_details", Value.getDefaultInstance())
                        .getStringValue());
    }

    private static @Nullable SubsetHint endpointsIn(ProcessingRequest message, String namespace, String key) {
        Struct fields = message.getMetadataContext().getFilterMetadataOrDefault(namespace, null);
        Value value = fields == null ? null : fields.getFieldsOrDefault(key, null);
        if (value == null || value.hasNullValue()) {
            return null;
        }
        List<Value> entries = value.hasListValue() ? value.getListValue().getValuesList() : List.of(value);
        return new SubsetHint(entries.stream().map(Value::getStringValue).toList());
    }
}
