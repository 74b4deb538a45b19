package io.epp.server.http;

import io.epp.server.memory.RequestMemory;
import io.epp.server.request.Rejection;
import io.netty.buffer.ByteBuf;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.http.HttpContent;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import java.util.Map;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Counts what one client's connection holds besides request bodies. It stands before the HTTP decoder, and sees the raw bytes. */
final class ConnectionMemory extends ChannelInboundHandlerAdapter {
    /** For this connection and the one to its engine, with a request head of ordinary size. */
    private static final int BASE_BYTES = 8 << 10;

    private static final int ORDINARY_HEAD_BYTES = 1024;
    private static final int TLS_BYTES = 64 << 10;

    /** The decoder's line buffer, the headers, and their copy for the engine. */
    private static final int COPIES_OF_A_HEAD = 4;

    /** A request that waits behind another is several objects, however short it is. */
    private static final int PIPELINED_PART_BYTES = 1024;

    /** The buffer past which a channel is no longer writable, and the last chunk that was read for it. */
    private static final int SLOW_READER_BYTES = 128 << 10;

    /** A connection that has no place gets this long to ask, and be told why. */
    private static final int REFUSED_SECONDS = 2;

    /** A large chunk makes any channel unwritable for a moment, so only a longer block counts. */
    private static final int UNCOUNTED_BLOCK_SECONDS = 1;

    private final RequestMemory.Hold own;
    private final RequestMemory.Hold unsent;
    private final int baseBytes;
    private @Nullable Future<?> slowCheck;
    private long headBytes;
    private long largestHead;
    private long pipelinedBytes;
    private boolean hasPlace = true;

    ConnectionMemory(RequestMemory memory, boolean isTls) {
        own = memory.hold(RequestMemory.Part.STREAMS);
        unsent = memory.hold(RequestMemory.Part.UNREAD);
        baseBytes = BASE_BYTES + (isTls ? TLS_BYTES : 0);
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored")
    public void channelActive(ChannelHandlerContext context) {
        if (!resize()) {
            hasPlace = false;
            Runnable close = context::close;
            context.executor().schedule(close, REFUSED_SECONDS, TimeUnit.SECONDS);
        }
        context.fireChannelActive();
    }

    /** What a read leaves in the decoder is part of a head. Without room for that there is no request to refuse, so the connection closes. */
    @Override
    @SuppressWarnings("FutureReturnValueIgnored")
    public void channelRead(ChannelHandlerContext context, Object message) {
        headBytes += ((ByteBuf) message).readableBytes();
        context.fireChannelRead(message);
        largestHead = Math.max(largestHead, headBytes);
        if (context.channel().isActive()
                && (largestHead > 0 || pipelinedBytes > 0)
                && !resize()
                && (headBytes > 0 || pipelinedBytes > 0)) {
            context.close();
        }
    }

    /** The decoder has made a part, which waits until {@link #onTaken}. */
    void onDecoded(HttpObject part) {
        headBytes = 0;
        pipelinedBytes += sizeOf(part);
        if (part instanceof HttpRequest request) {
            largestHead = Math.max(largestHead, sizeOf(request) - PIPELINED_PART_BYTES - ORDINARY_HEAD_BYTES);
        }
    }

    void onTaken(HttpObject part) {
        pipelinedBytes -= sizeOf(part);
    }

    private static long sizeOf(HttpObject part) {
        long bytes = PIPELINED_PART_BYTES;
        if (part instanceof HttpRequest request) {
            bytes += request.uri().length();
            for (Map.Entry<String, String> header : request.headers()) {
                bytes += FewHeaders.ENTRY_BYTES / COPIES_OF_A_HEAD
                        + header.getKey().length()
                        + header.getValue().length();
            }
        }
        return bytes + (part instanceof HttpContent content ? content.content().readableBytes() : 0);
    }

    /** Refuses a request on a connection that has no place, or whose head has none. */
    void admit() throws Rejection {
        if (!hasPlace || !resize()) {
            throw Rejection.forWantOf(own);
        }
    }

    private boolean resize() {
        // The lines of a head that is still arriving cannot be seen, so they are taken to be as short as any can be.
        long unseenLines = Math.min(FewHeaders.MAX_LINES, headBytes / "a:\n".length());
        return own.tryResize(
                baseBytes + COPIES_OF_A_HEAD * largestHead + unseenLines * FewHeaders.ENTRY_BYTES + pipelinedBytes);
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext context) {
        if (slowCheck != null) {
            slowCheck.cancel(false);
            slowCheck = null;
        }
        if (context.channel().isActive() && !context.channel().isWritable()) {
            slowCheck = context.executor()
                    .schedule(() -> countSlowReader(context), UNCOUNTED_BLOCK_SECONDS, TimeUnit.SECONDS);
        } else {
            unsent.close();
        }
        context.fireChannelWritabilityChanged();
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    private void countSlowReader(ChannelHandlerContext context) {
        if (context.channel().isActive() && !unsent.tryResize(SLOW_READER_BYTES, true)) {
            context.close();
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        context.fireChannelInactive();
        own.close();
        unsent.close();
    }
}
