package io.epp.server.extproc;

import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import io.envoyproxy.envoy.config.core.v3.Metadata;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * The responses of the two-filter set-up, by the id that joins each to its first-token stream and to its line in the access log. The
 * id travels in the gateway's dynamic metadata, so no client sees or sets it. Any thread may call.
 */
final class WatchedResponses {
    static final String NAMESPACE = "epp.response";
    static final String KEY = "id";

    /** Tells this process's ids from those of another replica. */
    private final String prefix = UUID.randomUUID() + "/";

    private final AtomicLong numbers = new AtomicLong();
    private final Map<String, WatchedResponse> open = new ConcurrentHashMap<>();

    String add(WatchedResponse response) {
        String id = prefix + numbers.incrementAndGet();
        open.put(id, response);
        return id;
    }

    void remove(String id) {
        open.remove(id);
    }

    /** Null if the request has ended, or was never this picker's. */
    @Nullable
    WatchedResponse find(String id) {
        return open.get(id);
    }

    boolean isAnotherReplicas(String id) {
        return !id.isEmpty() && !id.startsWith(prefix);
    }

    /** Empty for an answer that no pick came before. */
    static String idIn(Metadata metadata) {
        return metadata.getFilterMetadataOrDefault(NAMESPACE, Struct.getDefaultInstance())
                .getFieldsOrDefault(KEY, Value.getDefaultInstance())
                .getStringValue();
    }
}
