package io.epp.kvevents;

import io.epp.datastore.Endpoint;
import java.util.List;

/** Takes the events of each rank, in the order published. */
public interface EventSink {
    /** The model is the one that the publisher's topic names, or empty. No events still shows that the rank publishes. */
    void apply(Endpoint rank, String model, List<KvEvent> events);

    /** The batch just applied is the first since the rank joined or was forgotten, but its engine had sent others. */
    default void joinedLate(Endpoint rank) {}

    /** The rank has left, or its events may have been missed, so nothing that it said holds. */
    void forget(Endpoint rank);
}
