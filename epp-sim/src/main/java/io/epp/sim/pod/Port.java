package io.epp.sim.pod;

import io.epp.datastore.Address;
import io.epp.datastore.net.Transport;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoop;
import io.netty.channel.group.ChannelGroup;
import io.netty.channel.group.DefaultChannelGroup;
import io.netty.handler.codec.http.HttpDecoderConfig;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpServerKeepAliveHandler;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.JsonNode;

/** One listening socket of a pod. Its connections share the loop of its ranks, so nothing of a rank needs a lock. */
final class Port {
    private static final Logger LOG = LoggerFactory.getLogger(Port.class);
    private static final int MAX_HEADER_BYTES = 64 << 10;

    private final EventLoop loop;
    private final RankGroup group;
    private final FaultSwitch faults;
    private final Routes routes;
    private final ChannelGroup connections;
    private final Address address;
    private Channel listener;

    /** Binds the port, where 0 is any free one. No connection is accepted before {@link #accept}. */
    Port(
            PodSettings settings,
            int port,
            EventLoop loop,
            RankGroup group,
            MediaEncoder media,
            Supplier<JsonNode> eventSources)
            throws IOException {
        this.loop = loop;
        this.group = group;
        faults = new FaultSwitch(loop, this::apply);
        routes = new Routes(settings, group, faults, media, eventSources);
        connections = new DefaultChannelGroup(loop);
        String ip = settings.bindAddress();
        ChannelFuture bound = bootstrap()
                .option(ChannelOption.AUTO_READ, false)
                .bind(ip, port)
                .awaitUninterruptibly();
        if (!bound.isSuccess()) {
            throw new IOException(
                    "cannot listen on " + (port == 0 ? ip : new Address(ip, port)) + ": "
                            + bound.cause().getMessage(),
                    bound.cause());
        }
        listener = bound.channel();
        address = new Address(ip, localAddress(listener).port());
    }

    Address address() {
        return address;
    }

    void accept() {
        listener.config().setAutoRead(true);
    }

    /** Any thread may call it. The result completes once the fault shows. */
    CompletableFuture<Void> setFault(Fault fault, @Nullable Duration duration) {
        return CompletableFuture.completedFuture(fault).thenComposeAsync(next -> faults.set(next, duration), loop);
    }

    @SuppressWarnings("FutureReturnValueIgnored") // On their own loop, channels close at once.
    private CompletableFuture<Void> apply(Fault fault) {
        group.ranks().forEach(rank -> rank.setFault(fault));
        if (fault == Fault.REFUSING) {
            listener.close();
            connections.close();
        } else if (!listener.isOpen()) {
            return listenAgain();
        }
        return CompletableFuture.completedFuture(null);
    }

    private CompletableFuture<Void> listenAgain() {
        var listening = new CompletableFuture<Void>();
        ChannelFuture bound = bootstrap().bind(address.ip(), address.port());
        listener = bound.channel();
        bound.addListener(done -> {
            if (done.isSuccess()) {
                listening.complete(null);
            } else {
                LOG.warn(
                        "Simulated engine {} cannot listen again: {}",
                        address,
                        done.cause().toString());
                listening.completeExceptionally(new IOException("cannot listen again on " + address, done.cause()));
            }
        });
        return listening;
    }

    private ServerBootstrap bootstrap() {
        return new ServerBootstrap()
                .group(loop)
                .channel(Transport.serverChannel())
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        connections.add(channel);
                        channel.pipeline()
                                .addLast(
                                        new HttpServerCodec(new HttpDecoderConfig()
                                                .setMaxHeaderSize(MAX_HEADER_BYTES)
                                                .setMaxChunkSize(SimulatedPod.MAX_BODY_BYTES)),
                                        new HttpServerKeepAliveHandler(),
                                        new HttpObjectAggregator(SimulatedPod.MAX_BODY_BYTES),
                                        new ApiHandler(routes, localAddress(channel)));
                    }
                });
    }

    private static Address localAddress(Channel channel) {
        var local = (InetSocketAddress) channel.localAddress();
        return new Address(local.getAddress().getHostAddress(), local.getPort());
    }
}
