package io.epp.server.extproc;

import io.epp.server.memory.RequestMemory;
import io.epp.server.request.BodyLimits;
import io.epp.server.request.Rejection;
import io.grpc.Context;
import io.grpc.Metadata;
import io.grpc.ServerStreamTracer;
import org.jspecify.annotations.Nullable;

/**
 * Counts what gRPC buffers for one stream, before the picker sees it: a message that has partly arrived, and what the gateway may
 * still send while the picker does not read. gRPC calls it on the stream's loop.
 */
public final class StreamBuffers extends ServerStreamTracer {
    /** The HTTP/2 window, which is as much as a gateway can send to a stream that is not read. */
    public static final int WINDOW_BYTES = 256 << 10;

    static final Context.Key<StreamBuffers> CURRENT = Context.key("stream buffers");

    /** A message of one HTTP/2 frame arrives all but at once. */
    private static final int UNCOUNTED_BYTES = 16 << 10;

    /** A message may have this much besides its body. */
    private static final int ENVELOPE_BYTES = 64 << 10;

    /** Decoding a message takes twice its size in heap. Up to here that needs no place in the budget, since each loop decodes one at a time. */
    private static final int MAX_UNCOUNTED_DECODING = 1 << 20;

    private final BodyLimits limits;
    private final RequestMemory.Hold arriving;
    private final RequestMemory.Hold decoding;
    private final RequestMemory.Hold unread;
    private Runnable onRefusal = () -> {};
    private @Nullable Rejection refusal;
    private boolean isAnswering;
    private boolean isClosed;
    private long messageBytes;

    private StreamBuffers(BodyLimits limits) {
        this.limits = limits;
        arriving = limits.memory().hold(RequestMemory.Part.ARRIVING);
        decoding = limits.memory().hold(RequestMemory.Part.BODIES);
        unread = limits.memory().hold(RequestMemory.Part.UNREAD);
    }

    static Factory factory(BodyLimits limits) {
        return new Factory() {
            @Override
            public ServerStreamTracer newServerStreamTracer(String method, Metadata headers) {
                return new StreamBuffers(limits);
            }
        };
    }

    @Override
    public Context filterContext(Context context) {
        return context.withValue(CURRENT, this);
    }

    /** The listener runs inside gRPC's decoder, so it must not call the stream. */
    void whenRefused(Runnable listener) {
        onRefusal = listener;
    }

    /** The messages from now on are an answer's. */
    void onAnswerBegun() {
        isAnswering = true;
    }

    @Override
    public void inboundMessage(int number) {
        messageBytes = 0;
    }

    @Override
    public void inboundWireSize(long bytes) {
        messageBytes += bytes;
        if (messageBytes <= UNCOUNTED_BYTES || refusal != null || isClosed) {
            return;
        }
        try {
            if (!isAnswering && messageBytes > MAX_UNCOUNTED_DECODING) {
                limits.checkSize(messageBytes - ENVELOPE_BYTES);
            }
            if (!arriving.tryResize(messageBytes, isAnswering)) {
                throw Rejection.forWantOf(arriving);
            }
            if (!decoding.tryResize(2 * Math.max(0, messageBytes - MAX_UNCOUNTED_DECODING), isAnswering)) {
                throw Rejection.forWantOf(decoding);
            }
        } catch (Rejection noRoom) {
            refusal = noRoom;
            onRefusal.run();
        }
    }

    /** The message is being handled, so whoever keeps its bytes now counts them. */
    void onMessageTaken() throws Rejection {
        arriving.close();
        decoding.close();
        if (refusal != null) {
            throw refusal;
        }
    }

    /** The picker has stopped reading, while the gateway may have more to send. */
    void onReadingStopped() throws Rejection {
        if (!unread.tryResize(WINDOW_BYTES + Replies.MAX_CHUNK_BYTES, isAnswering)) {
            throw Rejection.forWantOf(unread);
        }
    }

    void onReadingResumed() {
        unread.close();
    }

    /** Whatever still arrives is dropped with the stream, and is not counted. */
    void close() {
        isClosed = true;
        arriving.close();
        decoding.close();
        unread.close();
    }
}
