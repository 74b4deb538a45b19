package io.epp.scheduling.api;

import java.util.NavigableSet;

/**
 * Shares one priority's turns among its tenants. Requests wait in named queues, and this policy chooses the queue that is
 * served next. A config names it in a band's {@code fairnessPolicyRef}, and several bands may share one instance.
 */
public interface Fairness extends Plugin {
    /**
     * The name of the queue in which a tenant's request waits. When there is no room, requests are displaced from the longest
     * queue. If the call throws, the request waits in the queue whose name is empty.
     */
    default String queueOf(String tenant) {
        return tenant;
    }

    /**
     * Chooses the queue whose first request is admitted now. If the call throws or returns another name, the queue with the
     * oldest request is served.
     *
     * @param waiting the names of the queues that hold requests; never empty, and valid only during the call
     * @param lastServed the queue that this priority served last; empty at first
     */
    String next(int priority, NavigableSet<String> waiting, String lastServed);

    /** How long the first request of each queue has waited. It is valid only during the call. */
    interface Waits {
        /** The time on the picker's clock. */
        long now();

        long nanosOf(String queue);

        /** The queues of each {@linkplain Cycle#group group} take their turns apart. */
        String group();
    }

    /** The same, for a policy that goes by time too. This is the one that the picker calls. */
    default String next(int priority, NavigableSet<String> waiting, String lastServed, Waits waits) {
        return next(priority, waiting, lastServed);
    }
}
