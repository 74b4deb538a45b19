package io.epp.server.http;

import com.google.protobuf.ByteString;
import io.epp.server.request.Headers;
import io.epp.server.request.Rejection;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.handler.codec.http.DefaultHttpContent;
import io.netty.handler.codec.http.DefaultHttpRequest;
import io.netty.handler.codec.http.DefaultLastHttpContent;
import io.netty.handler.codec.http.HttpContent;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpStatusClass;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.LastHttpContent;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** One request to one engine. Its listener hears nothing after an end, a failure or {@link #cancel}. */
public final class Leg {
    /** Netty copies what it writes into a direct buffer, so a body goes out in pieces, each once the last has left. */
    private static final int PIECE_BYTES = 64 << 10;

    public interface Listener {
        /** The body is no longer needed. */
        default void onSent() {}

        void onHead(HttpResponseStatus status, HttpHeaders headers) throws Rejection;

        void onChunk(ByteString chunk) throws Rejection;

        void onEnd() throws Rejection;

        /** If the engine was not reached, nothing was sent. */
        void onFailure(boolean reached, String cause) throws Rejection;
    }

    private final Reply reply;
    private final Listener listener;
    private @Nullable HttpRequest unsent;
    private ByteString unsentBody;
    private EnginePool.@Nullable Connection connection;
    private boolean informational;
    private boolean keepAlive;
    private boolean written;
    private boolean over;

    public Leg(
            Proxy proxy,
            Reply reply,
            HttpRequest asked,
            Target target,
            HttpHeaders headers,
            ByteString body,
            Listener listener) {
        this.reply = reply;
        this.listener = listener;
        var request = new DefaultHttpRequest(HttpVersion.HTTP_1_1, asked.method(), asked.uri());
        unsentBody = body;
        request.headers().set(headers).remove("content-length");
        // The client's own stays, since an engine builds its redirects from it and would send the client round the
        // picker.
        if (!headers.contains("host")) {
            request.headers().set("host", target.address().toString());
        }
        if (!body.isEmpty() || !asked.method().equals(HttpMethod.GET)) {
            HttpUtil.setContentLength(request, body.size());
        }
        if (!proxy.lentAuthorization.isEmpty() && !headers.contains("authorization")) {
            request.headers().set("authorization", proxy.lentAuthorization);
        }
        if (target.rank() != null) {
            request.headers().set(Headers.ENGINE_RANK, target.rank());
        }
        unsent = request;
        proxy.engines.connect(reply.loop(), target, this);
    }

    static ByteBuf bufferOf(ByteString bytes) {
        return Unpooled.wrappedBuffer(bytes.asReadOnlyByteBufferList().toArray(ByteBuffer[]::new));
    }

    /** Closing the connection is what makes an engine abort the request. */
    public void cancel() {
        over = true;
        unsent = null;
        unsentBody = ByteString.EMPTY;
        if (connection != null) {
            connection.close();
            connection = null;
        }
    }

    /** Lets it run to its end after the reply is over, but not for good. */
    @SuppressWarnings("FutureReturnValueIgnored")
    public void cancelAfter(Duration patience) {
        if (!over) {
            reply.loop().schedule(this::cancel, patience.toMillis(), TimeUnit.MILLISECONDS);
        }
    }

    public void setReading(boolean reading) {
        if (connection != null) {
            connection.channel().config().setAutoRead(reading);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    void onConnected(EnginePool.Connection opened) {
        HttpRequest request = unsent;
        if (request == null) {
            opened.release();
            return;
        }
        unsent = null;
        connection = opened;
        opened.channel().write(request);
        writeFrom(opened.channel(), 0);
    }

    /** A failed write needs no handling: the engine may have answered early, and if not the connection ends. */
    private void writeFrom(Channel channel, int start) {
        int end = start + Math.min(PIECE_BYTES, unsentBody.size() - start);
        boolean isLast = end == unsentBody.size();
        ByteBuf piece = bufferOf(unsentBody.substring(start, end));
        channel.writeAndFlush(isLast ? new DefaultLastHttpContent(piece) : new DefaultHttpContent(piece))
                .addListener(done -> {
                    if (over) {
                        return;
                    }
                    if (done.isSuccess() && !isLast) {
                        writeFrom(channel, end);
                    } else {
                        written = done.isSuccess();
                        unsentBody = ByteString.EMPTY;
                        reply.attempt(listener::onSent);
                    }
                });
    }

    void onUnreachable(String cause) {
        fail(false, cause);
    }

    void onBroken(String cause) {
        fail(true, cause);
    }

    /** This process has run out of something, such as sockets or buffers, for which no engine is to blame. */
    void onOwnFault(Throwable cause) {
        if (!over) {
            cancel();
            reply.attempt(() -> {
                throw new IllegalStateException("a connection to an engine failed on this side", cause);
            });
        }
    }

    void onPart(HttpObject part) {
        if (part.decoderResult().isFailure()) {
            onBroken("its answer is incomplete or not HTTP");
        } else if (part instanceof HttpResponse head) {
            informational = head.status().codeClass() == HttpStatusClass.INFORMATIONAL;
            keepAlive = HttpUtil.isKeepAlive(head);
            if (!informational) {
                reply.attempt(() -> listener.onHead(head.status(), HopHeaders.passedOn(head.headers())));
            }
        } else if (part instanceof HttpContent content && !informational) {
            onContent(content);
        }
    }

    private void onContent(HttpContent content) {
        if (content.content().isReadable()) {
            reply.attempt(
                    () -> listener.onChunk(ByteString.copyFrom(content.content().nioBuffer())));
        }
        EnginePool.Connection used = connection;
        if (content instanceof LastHttpContent && used != null) {
            if (keepAlive && written && used.channel().isActive()) {
                connection = null;
                used.release();
            }
            cancel();
            reply.attempt(listener::onEnd);
        }
    }

    private void fail(boolean reached, String cause) {
        if (!over) {
            cancel();
            reply.attempt(() -> listener.onFailure(reached, cause));
        }
    }
}
