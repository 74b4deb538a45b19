package io.epp.server.pool;

import io.epp.scheduling.Policy;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.plugins.prefix.PrecisePrefixCacheProducer;
import io.epp.server.state.StoreClient;
import io.epp.server.support.SetupException;
import java.net.URI;
import java.nio.file.Path;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How a pool's other active replicas are met.
 *
 * @param store null if nothing is shared through one
 */
public record ReplicaSettings(boolean hasPeers, @Nullable Store store) {
    public static final ReplicaSettings ALONE = new ReplicaSettings(false, null);

    /** The CA file is null for the JVM's. */
    public record Store(
            URI url,
            String user,
            StoreClient.Password password,
            @Nullable Path caFile) {
        /** The client has not connected yet. */
        public StoreClient open() throws SetupException {
            try {
                return new StoreClient(url, user, password, caFile);
            } catch (IllegalArgumentException e) {
                throw SetupException.usage("--state-url: " + e.getMessage());
            }
        }
    }

    /** What a reader of the log should know of this set-up. */
    List<String> notices(Policy policy) {
        boolean isBlind = hasPeers
                && store == null
                && !policy.ofKind(PrefixProducer.class).isEmpty()
                && policy.ofKind(PrecisePrefixCacheProducer.class).isEmpty();
        return isBlind
                ? List.of(
                        "active replicas that have neither KV events nor --state-url each see only a part of a conversation, and miss its cache")
                : List.of();
    }
}
