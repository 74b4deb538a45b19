package io.epp.datastore.kubernetes;

import io.epp.datastore.fleet.NamedPool;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Follows what a {@link PoolSource} names. Used by one thread. */
interface Tracker {
    void poll(long now);

    /** What the source selects, in words; null while that is not known. */
    @Nullable
    String describe();

    /** Whether whole lists have been read, and have reached the datastores. */
    boolean isApplied();

    /** That InferencePool's own labels; none if it is not known. */
    Map<String, String> labelsOf(String pool);

    /** Oldest first. There are none unless the source names many. */
    default List<NamedPool> pools() {
        return List.of();
    }
}
