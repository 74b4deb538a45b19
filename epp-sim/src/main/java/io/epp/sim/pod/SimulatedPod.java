package io.epp.sim.pod;

import io.epp.datastore.Address;
import io.epp.datastore.net.Transport;
import io.epp.sim.engine.EngineStats;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import io.netty.handler.codec.http.HttpDecoderConfig;
import io.netty.handler.codec.http.HttpObjectAggregator;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpServerKeepAliveHandler;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;

/** A vLLM pod without a GPU. Each rank has its own port, engine and cache. Any thread may use it. */
public final class SimulatedPod implements AutoCloseable {
    /** A response header: the {@code ip:port} that served the request. */
    public static final String ENDPOINT_HEADER = "x-sim-endpoint";
    /** A response header: the SHA-256 of the request body as it arrived, in lower-case hex. */
    public static final String BODY_DIGEST_HEADER = "x-sim-body-sha256";

    static final int MAX_BODY_BYTES = 64 << 20;
    private static final int MAX_HEADER_BYTES = 64 << 10;

    private final EventLoopGroup loops;
    private final List<Rank> ranks;
    private final List<Address> addresses;

    private SimulatedPod(EventLoopGroup loops, List<Rank> ranks, List<Address> addresses) {
        this.loops = loops;
        this.ranks = List.copyOf(ranks);
        this.addresses = List.copyOf(addresses);
    }

    /**
     * Returns once every rank listens. The pod's threads are daemons.
     *
     * @throws IOException naming the address that cannot be bound; no port stays open
     */
    public static SimulatedPod start(PodSettings settings) throws IOException {
        int threads = Math.min(settings.ranks(), Runtime.getRuntime().availableProcessors());
        EventLoopGroup loops = Transport.newLoops("sim-pod", threads);
        var random = new SplittableRandom(settings.seed());
        var ranks = new ArrayList<Rank>();
        var addresses = new ArrayList<Address>();
        for (int index = 0; index < settings.ranks(); index++) {
            EventLoop loop = loops.next();
            var rank = new Rank(index, settings, loop, random.split());
            int port = settings.firstPort() == 0 ? 0 : settings.firstPort() + index;
            ChannelFuture bound = listen(rank, loop, settings, port).awaitUninterruptibly();
            if (!bound.isSuccess()) {
                Transport.shutDown(loops);
                String ip = settings.bindAddress();
                throw new IOException(
                        "cannot listen on " + (port == 0 ? ip : new Address(ip, port)) + ": "
                                + bound.cause().getMessage(),
                        bound.cause());
            }
            ranks.add(rank);
            addresses.add(new Address(
                    settings.bindAddress(), localAddress(bound.channel()).port()));
        }
        return new SimulatedPod(loops, ranks, addresses);
    }

    /** By rank. */
    public List<Address> addresses() {
        return addresses;
    }

    /** By rank. Works after {@link #close} too. */
    public List<EngineStats> stats() {
        return ranks.stream().map(Rank::statsFromAnyThread).toList();
    }

    /** Closes the ports and cuts the requests in progress. */
    @Override
    public void close() {
        Transport.shutDown(loops);
    }

    /** A rank's connections share its loop, so nothing of a rank needs a lock. */
    private static ChannelFuture listen(Rank rank, EventLoop loop, PodSettings settings, int port) {
        return new ServerBootstrap()
                .group(loop)
                .channel(Transport.serverChannel())
                .childHandler(new ChannelInitializer<>() {
                    @Override
                    protected void initChannel(Channel channel) {
                        channel.pipeline()
                                .addLast(
                                        new HttpServerCodec(new HttpDecoderConfig()
                                                .setMaxHeaderSize(MAX_HEADER_BYTES)
                                                .setMaxChunkSize(MAX_BODY_BYTES)),
                                        new HttpServerKeepAliveHandler(),
                                        new HttpObjectAggregator(MAX_BODY_BYTES),
                                        new ApiHandler(rank, settings, localAddress(channel)));
                    }
                })
                .bind(settings.bindAddress(), port);
    }

    private static Address localAddress(Channel channel) {
        var local = (InetSocketAddress) channel.localAddress();
        return new Address(local.getAddress().getHostAddress(), local.getPort());
    }
}
