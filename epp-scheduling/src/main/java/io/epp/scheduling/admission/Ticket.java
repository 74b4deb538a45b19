package io.epp.scheduling.admission;

import io.epp.datastore.Endpoint;
import io.epp.datastore.support.Units;
import io.epp.scheduling.Explainer;
import io.epp.scheduling.Held;
import io.epp.scheduling.Lease;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.Wait;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** One request's place in admission. It is guarded by the scheduler's lock. */
public final class Ticket {
    /** How a request left flow control. */
    public enum Outcome {
        DISPATCHED,
        REJECTED_CAPACITY,
        REJECTED_NO_ENDPOINTS,
        EVICTED_TTL,
        EVICTED_NO_ENDPOINTS,
        EVICTED_CONTEXT_CANCELLED,
        EVICTED_OTHER
    }

    /** Hears only from flow control, on any thread, under the scheduler's lock. */
    public interface Observer {
        default void onQueued(long tookNanos) {}

        /** Once, whether or not it was queued. */
        default void onLeft(Outcome outcome, long waitedNanos) {}

        /** The request is running, and must be ended for one of a higher priority. */
        default void onEvicted() {}
    }

    static final String TTL_HEADER = "x-llm-d-inference-ttl";
    private static final Duration LONGEST_TTL = Duration.ofDays(365);

    final long bytes;
    final Observer observer;

    Request request = Request.OPAQUE;
    String tenant = "";
    String queue = "";

    /** The engines for which it competes. See {@link io.epp.scheduling.Constraints#groupOf}. */
    String group = "";

    boolean wasHeld;

    volatile boolean isEvictable;

    /** Of a running request that may be evicted, whose prompt is not kept. */
    int priority;

    long arrivedAt;
    long number;

    /** When its own TTL ends, counted from the start of admission. */
    long ownDeadline;

    long rank;

    /** The gate that holds it, and when it must be placed again at the latest. */
    @Nullable
    String gate;

    long dueAt;

    @Nullable
    Band band;

    final CompletableFuture<Lease> result = new CompletableFuture<>();
    private final @Nullable Predicate<Endpoint> subset;
    private final @Nullable Explainer explainer;

    /** The subset and the explainer are for the {@link Scheduler}, and null for none. */
    public Ticket(long bytes, @Nullable Predicate<Endpoint> subset, @Nullable Explainer explainer, Observer observer) {
        this.bytes = bytes;
        this.subset = subset;
        this.explainer = explainer;
        this.observer = observer;
    }

    /** Empty unless the request has been submitted. Read it once the ticket has been decided or cancelled. */
    public String tenant() {
        return tenant;
    }

    /** Whether it may be ended for a higher priority, so that admission must be told of its end. */
    public boolean isEvictable() {
        return isEvictable;
    }

    /** Gives null unless a gate holds it. A plugin's fault belongs to this request, not to the one whose end let it through. */
    @Nullable
    Held admit(Scheduler scheduler, Wait waited) {
        try {
            result.complete(scheduler.scheduleAtGates(request, subset, explainer, waited, tenant));
        } catch (Held held) {
            if (explainer != null) {
                explainer.clear();
            }
            return held;
        } catch (NoEndpointException | RuntimeException e) {
            result.completeExceptionally(e);
        } catch (LinkageError | StackOverflowError | AssertionError e) {
            result.completeExceptionally(new IllegalStateException("a plugin failed: " + e, e));
        }
        return null;
    }

    /** Whether the gateway's hint allows none of those endpoints, and there are some. */
    boolean isRuledOut(List<Endpoint> pool) {
        return subset != null && !pool.isEmpty() && pool.stream().noneMatch(subset);
    }

    /** The TTL that the request asks for; 0 or less if it names none that can be read. */
    long ownTtlNanos() {
        String text = request.header(TTL_HEADER).strip();
        try {
            return text.isEmpty()
                    ? 0
                    : Collections.min(List.of(Units.duration(text), LONGEST_TTL))
                            .toNanos();
        } catch (IllegalArgumentException | ArithmeticException unreadable) {
            return 0;
        }
    }

    void refuse(Overloaded.Kind kind, String message) {
        result.completeExceptionally(new Overloaded(kind, message));
    }

    void abandon() {
        if (!result.isDone()) {
            refuse(Overloaded.Kind.EXPIRED, "the client left");
        } else if (!result.isCompletedExceptionally()) {
            result.join().close();
        }
    }
}
