package io.epp.server.kvevents;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.support.ByteQuota;
import io.epp.datastore.support.HeapShare;
import io.epp.datastore.support.Throttle;
import io.epp.kvevents.zmq.AdvertisedPorts;
import io.epp.kvevents.zmq.KvEventSubscriber;
import io.epp.kvevents.zmq.PublisherStatus;
import io.epp.server.support.Reservation;
import io.epp.server.support.SideCalls;
import io.epp.server.tls.EngineAccess;
import java.net.URI;
import java.net.http.HttpRequest;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Asks each serving port for {@code /kv_event_sources} in the background, and tells the subscriber. A port is asked when
 * it joins, and again while one of its ranks has no publisher connected, since a restart may change the ports.
 */
public final class EventSources implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(EventSources.class);
    private static final long TICK_MILLIS = 100;
    private static final Duration TIMEOUT = Duration.ofSeconds(3);
    private static final Duration FIRST_PAUSE = Duration.ofSeconds(2);
    private static final Duration LONGEST_PAUSE = Duration.ofSeconds(30);
    private static final int CALLS_AT_ONCE = 32;
    private static final int MAX_REPLY_BYTES = 256 << 10;
    private static final int MAX_BYTES_IN_CALLS = 512 << 10;
    private static final int BYTES_PER_RANK = 128;
    private static final int RANKS_ALWAYS_KEPT = 16;

    /** One serving port. */
    private static final class Engine {
        volatile EventSourcesReply reply = EventSourcesReply.NONE;
        volatile boolean hasBeenAsked;
        volatile boolean isBeingAsked;

        /** Whether the latest call was answered, and no publisher has been missing since. */
        volatile boolean isCurrent;

        long askedAt;
        long pause = FIRST_PAUSE.toNanos();
    }

    private final Datastore datastore;
    private final Clock clock;
    private final Supplier<EngineAccess> access;
    private final @Nullable KvEventSubscriber events;
    private final Map<Address, Engine> engines = new ConcurrentHashMap<>();
    private final Semaphore calls = new Semaphore(CALLS_AT_ONCE);
    private final ByteQuota replyBytes = new ByteQuota(MAX_BYTES_IN_CALLS);
    private final Throttle warnings;
    private final Future<?> rounds;

    /** With no subscriber, each port is asked until it answers, for the checks alone. */
    public EventSources(
            Datastore datastore,
            Clock clock,
            Supplier<EngineAccess> access,
            @Nullable KvEventSubscriber events,
            ScheduledExecutorService timer) {
        this.datastore = datastore;
        this.clock = clock;
        this.events = events;
        this.access = access;
        warnings = new Throttle(clock, Duration.ofMinutes(10));
        rounds = timer.scheduleWithFixedDelay(this::roundGuarded, 0, TICK_MILLIS, TimeUnit.MILLISECONDS);
    }

    /** Null if the engine has not said. Any thread. */
    public @Nullable AdvertisedPorts of(Endpoint endpoint) {
        Engine engine = engines.get(endpoint.address());
        return engine == null ? null : engine.reply.of(endpoint.globalRanks());
    }

    /** Whether the first call has ended, in whatever way. Any thread. */
    public boolean hasAsked(Endpoint endpoint) {
        Engine engine = engines.get(endpoint.address());
        return engine != null && engine.hasBeenAsked;
    }

    @Override
    public void close() {
        rounds.cancel(false);
    }

    private void roundGuarded() {
        try {
            round();
        } catch (RuntimeException defect) {
            if (warnings.allows("defect")) {
                LOG.error("looking up the engines' KV-event ports failed, and goes on", defect);
            }
        }
    }

    private void round() {
        List<Endpoint> pool = datastore.snapshot().endpoints();
        Map<Address, List<Endpoint>> ports = pool.stream().collect(Collectors.groupingBy(Endpoint::address));
        engines.keySet().retainAll(ports.keySet());
        ports.forEach((address, ranks) -> askIfDue(address, ranks.stream().noneMatch(this::lacksPublisher)));
        if (events != null) {
            Set<Endpoint> asked = pool.stream().filter(this::hasAsked).collect(Collectors.toSet());
            Map<Endpoint, AdvertisedPorts> found = new HashMap<>();
            pool.forEach(endpoint -> found.compute(endpoint, (same, none) -> of(endpoint)));
            events.advertise(asked, found);
        }
    }

    private boolean lacksPublisher(Endpoint rank) {
        if (events == null) {
            return false;
        }
        PublisherStatus status = events.status(rank);
        return status == null || !status.connected();
    }

    private void askIfDue(Address address, boolean isConnected) {
        Engine engine = engines.computeIfAbsent(address, joined -> new Engine());
        if (engine.isBeingAsked) {
            return;
        }
        if (engine.isCurrent && isConnected) {
            engine.pause = FIRST_PAUSE.toNanos();
            return;
        }
        engine.isCurrent = false;
        long now = clock.nanos();
        if ((!engine.hasBeenAsked || now - engine.askedAt >= engine.pause) && calls.tryAcquire()) {
            engine.pause = engine.hasBeenAsked ? Math.min(2 * engine.pause, LONGEST_PAUSE.toNanos()) : engine.pause;
            engine.askedAt = now;
            engine.isBeingAsked = true;
            ask(address, engine);
        }
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A failed call leaves the last reply, and is made again.
    private void ask(Address address, Engine engine) {
        var memory = new Reservation(replyBytes);
        var request = HttpRequest.newBuilder(URI.create(access.get().urlOf(address) + "/kv_event_sources"))
                .build();
        SideCalls.send(access.get().http(), request, TIMEOUT, MAX_REPLY_BYTES, memory)
                .whenComplete((reply, fault) -> {
                    if (fault == null && reply.status() < 500) {
                        engine.reply = reply.status() == 200 ? read(address, reply.body()) : EventSourcesReply.NONE;
                        engine.isCurrent = true;
                    } else if (fault != null && fault.getCause() instanceof SideCalls.TooLargeException tooLarge) {
                        onDropped(address, String.valueOf(tooLarge.getMessage()));
                    }
                    memory.close();
                    calls.release();
                    engine.hasBeenAsked = true;
                    engine.isBeingAsked = false;
                });
    }

    /** The reply is kept for as long as its port, so each port gets an equal part of the memory. */
    private EventSourcesReply read(Address address, ByteString body) {
        EventSourcesReply reply = EventSourcesReply.parse(body.toByteArray());
        long allowed = Math.max(
                RANKS_ALWAYS_KEPT, HeapShare.EVENT_PORTS.bytes() / BYTES_PER_RANK / Math.max(1, engines.size()));
        if (reply.byRank().size() <= allowed) {
            return reply;
        }
        onDropped(address, "it lists " + reply.byRank().size() + " ranks, and a port has room for " + allowed);
        return EventSourcesReply.NONE;
    }

    private void onDropped(Address address, String cause) {
        if (warnings.allows("dropped")) {
            LOG.warn("GET /kv_event_sources of {} is ignored: {}", address, cause);
        }
    }
}
