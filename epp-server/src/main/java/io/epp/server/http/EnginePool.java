package io.epp.server.http;

import com.google.common.base.Throwables;
import io.epp.datastore.Address;
import io.epp.datastore.net.Transport;
import io.netty.bootstrap.Bootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.DecoderException;
import io.netty.handler.codec.http.HttpClientCodec;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.ssl.SslHandler;
import java.io.IOException;
import java.net.BindException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/** Keeps idle connections to engines. Each loop has its own, so a request never changes thread. */
final class EnginePool {
    /** Under the 5 s after which vLLM and SGLang close theirs, which could cross a request on its way. */
    private static final long IDLE_SECONDS = 4;

    private static final int CONNECT_MILLIS = 2000;

    private record Key(
            EventLoop loop, Address address, @Nullable SslContext tls) {}

    private final Map<Key, Deque<Connection>> idle = new ConcurrentHashMap<>();

    /** Passes what arrives to the leg that uses it. */
    final class Connection extends SimpleChannelInboundHandler<HttpObject> {
        private final Key key;
        private final Channel channel;
        private @Nullable Leg leg;
        private @Nullable Future<?> expiry;

        private Connection(Key key, Channel channel) {
            this.key = key;
            this.channel = channel;
        }

        Channel channel() {
            return channel;
        }

        void release() {
            leg = null;
            channel.config().setAutoRead(true);
            idle.computeIfAbsent(key, unused -> new ArrayDeque<>()).push(this);
            expiry = key.loop().schedule(this::close, IDLE_SECONDS, TimeUnit.SECONDS);
        }

        @SuppressWarnings("FutureReturnValueIgnored")
        void close() {
            leg = null;
            leavePool();
            channel.close();
        }

        private void leavePool() {
            if (expiry != null) {
                expiry.cancel(false);
                expiry = null;
                idle.computeIfPresent(key, (unused, waiting) -> {
                    waiting.remove(this);
                    return waiting.isEmpty() ? null : waiting;
                });
            }
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, HttpObject part) {
            if (leg == null) {
                close();
            } else {
                leg.onPart(part);
            }
        }

        @Override
        public void channelInactive(ChannelHandlerContext context) {
            onLost("it closed the connection");
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            if (leg != null && !(cause instanceof IOException) && !(cause instanceof DecoderException)) {
                leg.onOwnFault(cause);
            } else {
                onLost(cause instanceof IOException ? "it reset the connection" : cause.toString());
            }
        }

        private void onLost(String cause) {
            if (leg == null) {
                close();
            } else {
                leg.onBroken(cause);
            }
        }
    }

    /** Calls the leg back, though never from within this call. */
    void connect(EventLoop loop, Target target, Leg leg) {
        var key = new Key(loop, target.address(), target.tls());
        loop.execute(() -> {
            Deque<Connection> waiting = idle.get(key);
            if (waiting == null) {
                open(key, leg);
            } else {
                hand(waiting.element(), leg);
            }
        });
    }

    private void open(Key key, Leg leg) {
        ChannelFuture opening = new Bootstrap()
                .group(key.loop())
                .channel(Transport.channel())
                .option(ChannelOption.CONNECT_TIMEOUT_MILLIS, CONNECT_MILLIS)
                .option(ChannelOption.SO_KEEPALIVE, true)
                .handler(new HttpClientCodec(Proxy.decoding(), false, false))
                .connect(key.address().toSocketAddress());
        opening.addListener(done -> {
            if (done.isSuccess()) {
                var connection = new Connection(key, opening.channel());
                opening.channel().pipeline().addLast(connection);
                secureAndHand(connection, leg);
            } else if (done.cause() instanceof IOException && !(done.cause() instanceof BindException)) {
                leg.onUnreachable(String.valueOf(done.cause().getMessage()));
            } else {
                leg.onOwnFault(done.cause());
            }
        });
    }

    /** Nothing is sent before the handshake has ended, so an engine that fails it has not been reached. */
    private static void secureAndHand(Connection connection, Leg leg) {
        Key key = connection.key;
        if (key.tls() == null) {
            hand(connection, leg);
            return;
        }
        SslHandler tls = key.tls()
                .newHandler(
                        connection.channel.alloc(),
                        key.address().ip(),
                        key.address().port());
        connection.channel.pipeline().addFirst(tls);
        tls.handshakeFuture().addListener(done -> {
            if (done.isSuccess()) {
                hand(connection, leg);
            } else {
                leg.onUnreachable(
                        "TLS failed: " + Throwables.getRootCause(done.cause()).getMessage());
            }
        });
    }

    private static void hand(Connection connection, Leg leg) {
        connection.leavePool();
        connection.leg = leg;
        leg.onConnected(connection);
    }
}
