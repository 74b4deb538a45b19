package io.epp.server.http;

import com.google.protobuf.ByteString;
import io.epp.server.request.Rejection;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.handler.codec.TooLongFrameException;
import io.netty.handler.codec.http.HttpContent;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.LastHttpContent;
import io.netty.handler.timeout.IdleStateEvent;
import io.netty.util.ReferenceCountUtil;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Objects;
import java.util.concurrent.TimeUnit;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Takes a client's requests one at a time. It reads on while it waits, since that is how it sees the client leave. */
final class ClientConnection extends ChannelInboundHandlerAdapter {
    /** Closing on unread bytes would reset the connection, and the client could lose the refusal. */
    private static final long DISCARD_SECONDS = 10;

    private static final Pattern ABSOLUTE_TARGET =
            Pattern.compile("(?i)https?://([\\w.:\\[\\]-]++)(?:/|(?=\\?)|$)(.*)");

    private final Channel channel;
    private final Proxy proxy;
    private final Service service;
    private final ConnectionMemory memory;
    private final Deque<HttpObject> pipelined = new ArrayDeque<>();

    private @Nullable Reply reply;
    private boolean receiving;
    private boolean closing;

    ClientConnection(Channel channel, Proxy proxy, Service service, ConnectionMemory memory) {
        this.memory = memory;
        this.channel = channel;
        this.proxy = proxy;
        this.service = service;
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
        if (message instanceof HttpObject part) {
            memory.onDecoded(part);
            pipelined.add(part);
            takeWaiting();
        } else {
            ReferenceCountUtil.release(message);
        }
    }

    private void takeWaiting() {
        while (!pipelined.isEmpty() && ((reply == null && channel.isWritable()) || receiving || closing)) {
            HttpObject part = pipelined.remove();
            memory.onTaken(part);
            try {
                if (!closing) {
                    take(part);
                }
            } finally {
                ReferenceCountUtil.release(part);
            }
        }
        channel.config().setAutoRead(pipelined.isEmpty());
    }

    private void take(HttpObject part) {
        if (part instanceof HttpRequest request) {
            receiving = true;
            toOriginForm(request);
            proxy.onRequestBegun();
            reply = new Reply(channel, request, proxy, this::onReplyOver);
        }
        Reply current = reply;
        if (current == null) {
            return;
        }
        boolean isBroken = part.decoderResult().isFailure();
        if (isBroken || part instanceof LastHttpContent) {
            receiving = false;
        }
        if (current.isOver()) {
            proceed(current);
        } else if (isBroken) {
            current.endsConnection();
            current.attempt(() -> refuseMalformed(part.decoderResult().cause()));
        } else if (part instanceof HttpRequest request) {
            current.attempt(() -> begin(request, current));
            current.attempt(() -> current.call().awaitRest());
        } else if (part instanceof HttpContent content) {
            current.attempt(() ->
                    current.call().append(ByteString.copyFrom(content.content().nioBuffer())));
            if (part instanceof LastHttpContent) {
                current.attempt(() -> current.call().start());
            } else {
                current.attempt(() -> current.call().awaitRest());
            }
        }
    }

    /** A server must take a whole URL as the target, whose host then outranks the header. It is never dialled. */
    private static void toOriginForm(HttpRequest request) {
        Matcher url = ABSOLUTE_TARGET.matcher(request.uri());
        if (url.matches()) {
            request.headers().set("host", url.group(1));
            request.setUri("/" + url.group(2));
        }
    }

    private void begin(HttpRequest request, Reply current) throws Rejection {
        try {
            proxy.admit();
            memory.admit();
            if (!request.uri().startsWith("/")) {
                throw new Rejection(Rejection.Reason.BAD_REQUEST, "the request target must be a path or an http URL");
            }
            current.belongsTo(service.begin(request, current));
        } catch (Rejection rejection) {
            // A client that was not told to continue may or may not send its body.
            current.endsConnection();
            throw rejection;
        }
        if (HttpUtil.is100ContinueExpected(request)) {
            current.inviteBody();
        }
    }

    private static void refuseMalformed(Throwable cause) throws Rejection {
        throw new Rejection(
                Rejection.Reason.BAD_REQUEST,
                cause instanceof TooLongFrameException
                        ? "the request line or the headers are longer than " + Proxy.MAX_HEAD_BYTES
                                + " bytes, or there are over " + FewHeaders.MAX_LINES + " headers"
                        : "the request is not valid HTTP/1.1");
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    private void onReplyOver() {
        proxy.onRequestEnded();
        Reply ended = Objects.requireNonNull(reply);
        if (receiving && channel.isActive()) {
            ended.endsConnection();
            channel.eventLoop().schedule(() -> channel.close(), DISCARD_SECONDS, TimeUnit.SECONDS);
        }
        proceed(ended);
    }

    private void proceed(Reply ended) {
        if (receiving) {
            return;
        }
        reply = null;
        if (!ended.keepsAlive()) {
            closing = true;
            channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(ChannelFutureListener.CLOSE);
        }
        if (!pipelined.isEmpty()) {
            channel.eventLoop().execute(this::takeWaiting);
        }
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext context) {
        if (reply != null) {
            reply.call().onWritability(channel.isWritable());
        } else {
            channel.eventLoop().execute(this::takeWaiting);
        }
    }

    /** An engine may take any time. A client may not. */
    @Override
    @SuppressWarnings("FutureReturnValueIgnored")
    public void userEventTriggered(ChannelHandlerContext context, Object event) {
        if (event instanceof IdleStateEvent && (reply == null || receiving || !channel.isWritable())) {
            channel.close();
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext context) {
        closing = true;
        takeWaiting();
        if (reply != null) {
            reply.finish();
        }
    }

    /** A reset, or a failed TLS handshake: the client's own doing. */
    @Override
    @SuppressWarnings("FutureReturnValueIgnored")
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
        channel.close();
    }
}
