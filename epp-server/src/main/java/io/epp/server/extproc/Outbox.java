package io.epp.server.extproc;

import com.google.protobuf.Struct;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.grpc.Status;
import io.grpc.stub.ServerCallStreamObserver;
import java.util.ArrayDeque;
import java.util.Deque;
import org.jspecify.annotations.Nullable;

/**
 * Sends a stream's replies in order, no faster than the gateway takes them, and asks for the next message only once
 * all are out. A slow client thus slows its engine instead of filling the picker's memory.
 */
final class Outbox {
    /** Hears when the gateway stops taking replies, and when it has taken them all. */
    interface Listener {
        void onBlocked(boolean isBlocked);
    }

    private final ServerCallStreamObserver<ProcessingResponse> call;
    private final Deque<ProcessingResponse> waiting = new ArrayDeque<>(4);
    private final Listener listener;
    private @Nullable Runnable whenEmpty;
    private boolean isBlocked;
    private boolean messageRequested;
    private boolean finishing;
    private boolean closed;

    Outbox(ServerCallStreamObserver<ProcessingResponse> call, Listener listener) {
        this.listener = listener;
        this.call = call;
        call.disableAutoRequest();
        call.setOnReadyHandler(this::flush);
    }

    void add(ProcessingResponse reply) {
        waiting.add(reply);
    }

    /** Adds dynamic metadata to the reply that was added last, which must have none. */
    void addToLast(Struct metadata) {
        waiting.add(
                waiting.removeLast().toBuilder().setDynamicMetadata(metadata).build());
    }

    /** Runs once, when the replies added so far are out. */
    void whenEmpty(Runnable action) {
        whenEmpty = action;
    }

    /** Ends the stream with OK after the last reply. */
    void finish() {
        finishing = true;
    }

    /** The gateway is gone. */
    void abandon() {
        closed = true;
        waiting.clear();
    }

    /** Ends a stream whose gateway takes no replies, and so could not be sent a refusal either. */
    void abort(String cause) {
        if (!closed) {
            abandon();
            call.onError(Status.RESOURCE_EXHAUSTED.withDescription(cause).asRuntimeException());
        }
    }

    void onMessageHandled() {
        messageRequested = false;
        flush();
    }

    void flush() {
        while (!closed && !waiting.isEmpty() && call.isReady()) {
            call.onNext(waiting.remove());
        }
        if (!closed && isBlocked == waiting.isEmpty()) {
            isBlocked = !isBlocked;
            listener.onBlocked(isBlocked);
        }
        if (closed || !waiting.isEmpty()) {
            return;
        }
        // Until the call is ready again, gRPC still holds a copy of the last reply.
        if (whenEmpty != null && call.isReady()) {
            whenEmpty.run();
            whenEmpty = null;
        }
        if (finishing) {
            closed = true;
            call.onCompleted();
        } else if (!messageRequested) {
            messageRequested = true;
            call.request(1);
        }
    }
}
