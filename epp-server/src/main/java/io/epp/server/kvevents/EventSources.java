package io.epp.server.kvevents;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.kvevents.zmq.AdvertisedPorts;
import io.epp.kvevents.zmq.KvEventSubscriber;
import io.epp.kvevents.zmq.PublisherStatus;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.ByteArrayOutputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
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
    private static final int MAX_REPLY_BYTES = 1 << 20;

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
    private final @Nullable KvEventSubscriber events;
    private final Map<Address, Engine> engines = new ConcurrentHashMap<>();
    private final Semaphore calls = new Semaphore(CALLS_AT_ONCE);
    private final HttpClient http = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .build();
    private final ScheduledExecutorService thread =
            Executors.newSingleThreadScheduledExecutor(new DefaultThreadFactory("epp-kv-sources", true));

    /** With no subscriber, each port is asked until it answers, for the checks alone. */
    @SuppressWarnings("FutureReturnValueIgnored") // Each round catches its own faults.
    public EventSources(Datastore datastore, Clock clock, @Nullable KvEventSubscriber events) {
        this.datastore = datastore;
        this.clock = clock;
        this.events = events;
        thread.scheduleWithFixedDelay(this::roundGuarded, 0, TICK_MILLIS, TimeUnit.MILLISECONDS);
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
        thread.shutdownNow();
    }

    private void roundGuarded() {
        try {
            round();
        } catch (RuntimeException defect) {
            LOG.error("the engines' KV-event ports are no longer looked up", defect);
            close();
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
        var body = new ByteArrayOutputStream();
        var exchange = http.sendAsync(
                HttpRequest.newBuilder(URI.create("http://" + address + "/kv_event_sources"))
                        .build(),
                HttpResponse.BodyHandlers.ofByteArrayConsumer(part -> {
                    if (body.size() <= MAX_REPLY_BYTES) {
                        part.ifPresent(body::writeBytes);
                    }
                }));
        exchange.copy().orTimeout(TIMEOUT.toMillis(), TimeUnit.MILLISECONDS).whenComplete((response, fault) -> {
            if (fault != null) {
                exchange.cancel(true);
            } else if (response.statusCode() < 500) {
                engine.reply = response.statusCode() == 200
                        ? EventSourcesReply.parse(body.toByteArray())
                        : EventSourcesReply.NONE;
                engine.isCurrent = true;
            }
            calls.release();
            engine.hasBeenAsked = true;
            engine.isBeingAsked = false;
        });
    }
}
