package io.epp.scheduling.api;

import java.time.Duration;

/** Orders the requests within one of flow control's queues. A config names it in a band's {@code orderingPolicyRef}. */
public interface Ordering extends Plugin {
    /**
     * Ranks a request that must wait. The lowest rank goes first, and ties go to the earlier arrival. If the call throws, the
     * request gets the highest rank. After a reload, the new config's policy ranks the waiting requests again.
     *
     * @param arrival when it arrived, in nanoseconds since the picker started
     * @param ttl how long it may wait; zero if there is no limit
     */
    long rank(Request request, long arrival, Duration ttl);
}
