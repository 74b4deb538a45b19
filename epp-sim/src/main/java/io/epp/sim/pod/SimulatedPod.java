package io.epp.sim.pod;

import io.epp.datastore.Address;
import io.epp.datastore.net.Transport;
import io.epp.sim.engine.EngineStats;
import io.epp.sim.events.EventPublisher;
import io.netty.channel.EventLoop;
import io.netty.channel.EventLoopGroup;
import java.io.IOException;
import java.time.Duration;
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

    private final MediaEncoder media = new MediaEncoder();

    static final int MAX_BODY_BYTES = 64 << 20;

    private final EventLoopGroup loops;
    private final List<Rank> ranks = new ArrayList<>();
    private final List<Port> ports = new ArrayList<>();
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
        return ports.stream().map(Port::address).toList();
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

    /** Breaks every port of the pod in that way, or heals it with {@link Fault#NONE}. Returns once that shows. */
    public void setFault(Fault fault) {
        setFault(fault, null);
    }

    /** The same, but if there is a duration, the pod heals by itself after it. */
    public void setFault(Fault fault, @Nullable Duration duration) {
        ports.forEach(port -> port.setFault(fault, duration).join());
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
            int port = settings.firstPort() == 0 ? 0 : settings.firstPort() + first;
            ports.add(new Port(settings, port, loop, group, media, () -> eventSources(group)));
        }
        if (settings.events() != null) {
            events = EventPublisher.start(
                    settings.events(),
                    ports.get(0).address(),
                    settings.ranks(),
                    settings.modelNames().get(0));
        }
        // Only now are connections accepted, so that no step runs without its publisher.
        ports.forEach(Port::accept);
    }

    private JsonNode eventSources(RankGroup group) {
        ObjectNode sources = JsonNodeFactory.instance.objectNode();
        if (events != null) {
            group.ranks().forEach(rank -> sources.set(Integer.toString(rank.number()), events().source(rank.number())));
        }
        return sources;
    }

    /** From now on, a whole answer offers the embeddings of its request's media in {@code ec_transfer_params}. */
    public void actAsEncoder() {
        media.offerEmbeddings();
    }

    /** The media that this pod has encoded itself, because no request offered their embeddings. */
    public long encodedMedia() {
        return media.encoded();
    }
}
