package io.epp.server.proxy;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.epp.datastore.Clock;
import io.epp.datastore.Tally;
import io.epp.datastore.net.Transport;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.server.body.Api;
import io.epp.server.body.BadBodyException;
import io.epp.server.body.BodyParser;
import io.epp.server.body.JsonObject;
import io.epp.server.log.Throttle;
import io.epp.server.routing.Headers;
import io.epp.server.routing.Rejection;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.group.ChannelGroup;
import io.netty.channel.group.DefaultChannelGroup;
import io.netty.handler.codec.http.HttpDecoderConfig;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.ssl.SslContext;
import io.netty.handler.timeout.IdleStateHandler;
import io.netty.util.concurrent.GlobalEventExecutor;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The ports of one proxy, and what their requests share. Any thread. */
public final class Proxy implements AutoCloseable {
    static final int MAX_HEAD_BYTES = 64 << 10;

    private static final Logger LOG = LoggerFactory.getLogger(Proxy.class);
    private static final int CLIENT_IDLE_SECONDS = 300;

    /** The bootstrap port is SGLang's, on the prefill pods. */
    public record Settings(Connector connector, int bootstrapPort, BodyParser parser) {}

    final Settings settings;
    final Tally<SplitObstacle> skippedSplits;
    final EnginePool engines = new EnginePool();

    private final EventLoopGroup loops;
    private final ChannelGroup channels = new DefaultChannelGroup(GlobalEventExecutor.INSTANCE, true);
    private final Tally<ProxyEvent> events = new Tally<>(ProxyEvent.class);
    private final AtomicInteger openRequests = new AtomicInteger();
    private final Throttle warnings;
    private volatile boolean refusing;

    public Proxy(EventLoopGroup loops, Settings settings, Tally<SplitObstacle> skippedSplits, Clock clock) {
        this.skippedSplits = skippedSplits;
        this.loops = loops;
        this.settings = settings;
        warnings = new Throttle(clock, Duration.ofSeconds(30));
    }

    static HttpDecoderConfig decoding() {
        return new HttpDecoderConfig()
                .setMaxInitialLineLength(MAX_HEAD_BYTES)
                .setMaxHeaderSize(MAX_HEAD_BYTES)
                .setMaxChunkSize(64 << 10);
    }

    /** Gives the port that was bound. */
    public int listen(InetSocketAddress address, @Nullable SslContext tls, Service service) throws IOException {
        ChannelFuture bound = new ServerBootstrap()
                .group(loops)
                .channel(Transport.serverChannel())
                .childHandler(new ChannelInitializer<Channel>() {
                    @Override
                    protected void initChannel(Channel client) {
                        channels.add(client);
                        if (tls != null) {
                            client.pipeline().addLast(tls.newHandler(client.alloc()));
                        }
                        client.pipeline()
                                .addLast(new IdleStateHandler(0, 0, CLIENT_IDLE_SECONDS))
                                .addLast(new HttpServerCodec(decoding()))
                                .addLast(new ClientConnection(client, Proxy.this, service));
                    }
                })
                .bind(address)
                .awaitUninterruptibly();
        if (!bound.isSuccess()) {
            throw new IOException(bound.cause());
        }
        channels.add(bound.channel());
        return ((InetSocketAddress) bound.channel().localAddress()).getPort();
    }

    public Tally<ProxyEvent> events() {
        return events;
    }

    public void refuseNewRequests() {
        refusing = true;
    }

    public int openRequests() {
        return openRequests.get();
    }

    @Override
    public void close() {
        channels.close().awaitUninterruptibly();
    }

    /** Before {@link #admit}, so that a drain which has seen no open request cannot miss this one. */
    void onRequestBegun() {
        openRequests.incrementAndGet();
        events.add(ProxyEvent.REQUESTS);
    }

    void admit() throws Rejection {
        if (refusing) {
            throw new Rejection(Rejection.Reason.SHUTTING_DOWN, "epp is shutting down; try again");
        }
    }

    void onRequestEnded() {
        openRequests.decrementAndGet();
    }

    void report(ProxyEvent event, String message) {
        events.add(event);
        if (warnings.allows(event.name())) {
            LOG.warn(message);
        }
    }

    void logFault(RuntimeException fault) {
        if (warnings.allows(fault.getClass().getName())) {
            LOG.error("a request failed inside the proxy", fault);
        }
    }

    /**
     * For a request that runs whole in a disaggregated pool. An engine may read as JSON what is none here, such as UTF-16,
     * so only a body of another content type passes unread.
     *
     * @param legTo the address that was dialled, if the client is a pod of the pool
     */
    ByteString withoutPeers(byte[] body, Api api, Headers headers, @Nullable String legTo) throws Rejection {
        JsonObject object;
        try {
            object = body.length == 0 ? null : settings.parser().object(body);
        } catch (BadBodyException e) {
            String type = headers.get("content-type").toLowerCase(Locale.ROOT);
            if (api.generates() || type.isEmpty() || type.contains("json")) {
                throw new Rejection(Rejection.Reason.BAD_REQUEST, String.valueOf(e.getMessage()));
            }
            object = null;
        }
        if (object == null || !Connector.namesPeer(object)) {
            return UnsafeByteOperations.unsafeWrap(body);
        }
        ByteString leg =
                legTo == null ? null : settings.connector().asPrefillLeg(object, api, legTo, settings.bootstrapPort());
        if (leg != null) {
            return leg;
        }
        reportPeers();
        return Connector.decodeBody(object, null);
    }

    void reportPeers() {
        report(
                ProxyEvent.FIELDS_DROPPED,
                "a client's fields that name a host or a rank, such as kv_transfer_params, were dropped; only one proxy may run a request's legs");
    }
}
