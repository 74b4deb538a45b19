package io.epp.sim.pod;

import io.epp.datastore.Address;
import io.epp.datastore.net.Transport;
import io.epp.sim.engine.EngineStats;
import io.epp.sim.events.EventPublisher;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.ChannelOption;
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
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** A vLLM pod without a GPU. Each rank has its own engine and cache. Any thread may use it. */
public final class SimulatedPod implements AutoCloseable {
    /** A response header: the {@code ip:port} that served the request. */
    public static final String ENDPOINT_HEADER = "x-sim-endpoint";
    /** A response header: the SHA-256 of the request body as it arrived, in lower-case hex. */
    public static final String BODY_DIGEST_HEADER = "x-sim-body-sha256";
    /** A response header: the number of the rank that generated the answer. */
    public static final String RANK_HEADER = "x-sim-rank";
    /** Every token of an answer that was computed from another prompt's KV. No sound answer has this word. */
    public static final String WRONG_WORD = "bad ";

    static final int MAX_BODY_BYTES = 64 << 20;
    private static final int MAX_HEADER_BYTES = 64 << 10;

    private final EventLoopGroup loops;
    private final List<Rank> ranks = new ArrayList<>();
    private final List<Address> addresses = new ArrayList<>();
    /** Set after the ports are bound, since the topic may name the port that rank 0 got. */
    private volatile @Nullable EventPublisher events;

    private SimulatedPod(int threads) {
        loops = Transport.newLoops("sim-pod", threads);
    }

    /**
     * Returns once every rank listens. The pod's threads are daemons.
     *
     * @throws IOException naming the address that cannot be bound; no port stays open
     */
    public static SimulatedPod start(PodSettings settings) throws IOException {
        int ports = settings.ranks() / settings.ranksPerPort();
        var pod = new SimulatedPod(Math.min(ports, Runtime.getRuntime().availableProcessors()));
        try {
            pod.open(settings);
            return pod;
        } catch (IOException e) {
            pod.close();
            throw e;
        }
    }

    /** By rank, or the one address that all ranks share. */
    public List<Address> addresses() {
        return List.copyOf(addresses);
    }

    /** The ports and subscribers of its KV events, if its settings have any. */
    public EventPublisher events() {
        EventPublisher publisher = events;
        if (publisher == null) {
            throw new IllegalStateException("this pod publishes no KV events");
        }
        return publisher;
    }

    /** By rank. Works after {@link #close} too. */
    public List<EngineStats> stats() {
        return ranks.stream().map(Rank::statsFromAnyThread).toList();
    }

    /** Closes the ports and cuts the requests in progress. */
    @Override
    public void close() {
        Transport.shutDown(loops);
        if (events != null) {
            events().close();
        }
    }

    private void open(PodSettings settings) throws IOException {
        var random = new SplittableRandom(settings.seed());
        String ip = settings.bindAddress();
        var listeners = new ArrayList<Channel>();
        for (int first = 0; first < settings.ranks(); first += settings.ranksPerPort()) {
            EventLoop loop = loops.next();
            var group = new RankGroup(settings, loop);
            for (int index = 0; index < settings.ranksPerPort(); index++) {
                int number = first + index;
                ranks.add(group.add(
                        number,
                        random.split(),
                        settings.events() == null ? null : batch -> events().publish(number, batch)));
            }
            var routes = new Routes(settings, group, () -> eventSources(group));
            int port = settings.firstPort() == 0 ? 0 : settings.firstPort() + first;
            ChannelFuture bound = listen(routes, loop, ip, port).awaitUninterruptibly();
            if (!bound.isSuccess()) {
                throw new IOException(
                        "cannot listen on " + (port == 0 ? ip : new Address(ip, port)) + ": "
                                + bound.cause().getMessage(),
                        bound.cause());
            }
            listeners.add(bound.channel());
            addresses.add(new Address(ip, localAddress(bound.channel()).port()));
        }
        if (settings.events() != null) {
            events = EventPublisher.start(
                    settings.events(),
                    addresses.get(0),
                    settings.ranks(),
                    settings.modelNames().get(0));
        }
        // Only now are connections accepted, so that no step runs without its publisher.
        listeners.forEach(listener -> listener.config().setAutoRead(true));
    }

    private JsonNode eventSources(RankGroup group) {
        ObjectNode sources = JsonNodeFactory.instance.objectNode();
        if (events != null) {
            group.ranks().forEach(rank -> sources.set(Integer.toString(rank.number()), events().source(rank.number())));
        }
        return sources;
    }

    /** A port's connections share the loop of its ranks, so nothing of a rank needs a lock. */
    private static ChannelFuture listen(Routes routes, EventLoop loop, String ip, int port) {
        return new ServerBootstrap()
                .group(loop)
                .channel(Transport.serverChannel())
                .option(ChannelOption.AUTO_READ, false)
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
                                        new ApiHandler(routes, localAddress(channel)));
                    }
                })
                .bind(ip, port);
    }

    private static Address localAddress(Channel channel) {
        var local = (InetSocketAddress) channel.localAddress();
        return new Address(local.getAddress().getHostAddress(), local.getPort());
    }
}
