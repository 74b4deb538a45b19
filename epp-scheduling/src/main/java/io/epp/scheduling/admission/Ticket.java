package io.epp.scheduling.admission;

import io.epp.scheduling.Lease;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.api.Request;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** One request's place in admission. Apart from {@link #decided}, it is guarded by the scheduler's lock. */
public final class Ticket {
    /** How flow control was done with a request. */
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

    /** Picks for the request, at the moment that it is admitted. */
    public interface Pick {
        Lease make(Request request) throws NoEndpointException;
    }

    final long bytes;
    final Pick pick;
    final Observer observer;

    Request request = Request.OPAQUE;
    String tenant = "";
    long arrivedAt;
    long number;
    long rank;

    @Nullable
    Band band;

    private final CompletableFuture<Ticket> decided = new CompletableFuture<>();
    private @Nullable Lease lease;
    private @Nullable Exception failure;

    public Ticket(long bytes, Pick pick, Observer observer) {
        this.bytes = bytes;
        this.pick = pick;
        this.observer = observer;
    }

    /** Completes, never exceptionally, on any thread and under the scheduler's lock. */
    public CompletableFuture<?> decided() {
        return decided;
    }

    /** Once decided. Cancelling the ticket closes the lease too. */
    public Lease lease() throws NoEndpointException, Overloaded {
        if (failure instanceof NoEndpointException none) {
            throw none;
        }
        if (failure instanceof Overloaded overloaded) {
            throw overloaded;
        }
        if (failure instanceof RuntimeException fault) {
            throw fault;
        }
        return Objects.requireNonNull(lease);
    }

    /** A plugin's fault belongs to this request, not to the one whose end let it through. */
    void admit() {
        try {
            lease = pick.make(request);
        } catch (NoEndpointException | RuntimeException e) {
            failure = e;
        } catch (LinkageError | StackOverflowError | AssertionError e) {
            failure = new IllegalStateException("a plugin failed: " + e, e);
        }
        decided.complete(this);
    }

    void refuse(Overloaded.Kind kind, String message) {
        failure = new Overloaded(kind, message);
        decided.complete(this);
    }

    void abandon() {
        if (lease != null) {
            lease.close();
        } else if (!decided.isDone()) {
            refuse(Overloaded.Kind.EXPIRED, "the client left");
        }
    }
}
