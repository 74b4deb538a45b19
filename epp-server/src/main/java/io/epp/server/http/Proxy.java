package io.epp.server.http;

import io.epp.datastore.Clock;
import io.epp.datastore.net.Transport;
import io.epp.datastore.support.Tally;
import io.epp.datastore.support.Throttle;
import io.epp.server.memory.RequestMemory;
import io.epp.server.metrics.MetricsPage;
import io.epp.server.request.Rejection;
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
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The ports of one proxy, and what their requests share. Any thread. */
public final class Proxy implements AutoCloseable {
    static final int MAX_HEAD_BYTES = 64 << 10;

    private static final Logger LOG = LoggerFactory.getLogger(Proxy.class);
    private static final int CLIENT_IDLE_SECONDS = 300;

    final EnginePool engines = new EnginePool();
    final RequestMemory memory;

    /** For legs that have no such header; empty to add none. */
    final String lentAuthorization;

    private final EventLoopGroup loops;
    private final ChannelGroup channels = new DefaultChannelGroup(GlobalEventExecutor.INSTANCE, true);
    private final Tally<ProxyEvent> events = new Tally<>(ProxyEvent.class);
    private final AtomicInteger openRequests = new AtomicInteger();
    private final Throttle warnings;
    private volatile boolean refusing;

    public Proxy(EventLoopGroup loops, RequestMemory memory, String lentAuthorization, Clock clock) {
        this.lentAuthorization = lentAuthorization;
        this.memory = memory;
        this.loops = loops;
        warnings = new Throttle(clock, Duration.ofSeconds(30));
    }

    static HttpDecoderConfig decoding() {
        return new HttpDecoderConfig()
                .setMaxInitialLineLength(MAX_HEAD_BYTES)
                .setMaxHeaderSize(MAX_HEAD_BYTES)
                .setHeadersFactory(new FewHeaders())
                .setTrailersFactory(new FewHeaders())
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
                        var counted = new ConnectionMemory(memory, tls != null);
                        client.pipeline()
                                .addLast(new IdleStateHandler(0, 0, CLIENT_IDLE_SECONDS))
                                .addLast(counted)
                                .addLast(new HttpServerCodec(decoding()))
                                .addLast(new ClientConnection(client, Proxy.this, service, counted));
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

    public void exportTo(MetricsPage page) {
        page.counter(
                "epp_proxy_events_total",
                "Requests to the HTTP proxy, and what went wrong",
                "what",
                ProxyEvent.class,
                events::of);
        page.gauge("epp_proxy_open_requests", "Requests that the HTTP proxy is serving", this::openRequests);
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

    public void report(ProxyEvent event, String message) {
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
}
