package io.epp.scheduling.admission;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.Explainer;
import io.epp.scheduling.Held;
import io.epp.scheduling.Lease;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.Wait;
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
    }

    final long bytes;
    final Observer observer;

    Request request = Request.OPAQUE;
    String tenant = "";
    String queue = "";
    long arrivedAt;
    long number;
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

    /** Empty unless flow control has seen the request. Read it once the ticket has been decided or cancelled. */
    public String tenant() {
        return tenant;
    }

    /** Gives null unless a gate holds it. A plugin's fault belongs to this request, not to the one whose end let it through. */
    @Nullable
    Held admit(Scheduler scheduler, Wait waited) {
        try {
            result.complete(scheduler.scheduleAtGates(request, subset, explainer, waited));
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
