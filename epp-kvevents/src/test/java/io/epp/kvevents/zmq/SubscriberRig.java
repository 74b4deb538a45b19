package io.epp.kvevents.zmq;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.kvevents.EventSink;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.Subscription;
import io.epp.testing.CapturedLog;
import io.epp.testing.ManualClock;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ThreadLocalRandom;
import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** A subscriber, its pool and its publishers, with a sink that writes down what it is told. */
final class SubscriberRig implements EventSink, AfterEachCallback {
    static final String LOOPBACK = "127.0.0.1";
    static final int MAX_MESSAGE_BYTES = 4096;

    private static final int PORTS = 10;

    final Datastore datastore = new Datastore();
    final ManualClock clock = new ManualClock();
    final CapturedLog log = new CapturedLog();
    /** This and the next few were free. */
    final int port = freePorts();

    final int replayPort = port + PORTS - 2;
    final List<Endpoint> late = new CopyOnWriteArrayList<>();
    volatile String model;
    volatile boolean failing;
    KvEventSubscriber subscriber;
    private KvEventLoop loop;
    int maxMessageBytes = MAX_MESSAGE_BYTES;
    long memoryBytes = 14 << 20;

    private final Map<Endpoint, List<String>> calls = new ConcurrentHashMap<>();
    private final List<FakePublisher> publishers = new ArrayList<>();

    static EndpointSpec spec(String name, String ip, int servingPort) {
        return new EndpointSpec("test", name, new Address(ip, servingPort), Map.of());
    }

    List<Endpoint> pool(EndpointSpec... specs) {
        datastore.replace(List.of(specs), "test");
        return datastore.snapshot().endpoints();
    }

    Endpoint poolOfOne() {
        return pool(spec("a", LOOPBACK, 8000)).get(0);
    }

    void start(Subscription subscription) throws IOException {
        if (loop == null) {
            loop = new KvEventLoop(clock, Clock.SYSTEM, maxMessageBytes, memoryBytes);
        }
        subscriber = KvEventSubscriber.start(datastore, subscription, this, loop);
    }

    void dial() throws IOException {
        start(new Subscription(port, 0, null, ""));
    }

    FakePublisher publisher() {
        publishers.add(new FakePublisher());
        return publishers.get(publishers.size() - 1);
    }

    /** A publisher on that rank's port, once the subscriber has found it. */
    FakePublisher dialled(int rank) throws Exception {
        return publisher().bind(LOOPBACK, port + rank).awaitSubscriber();
    }

    /** Waits until the sink has been told exactly this: a store as its first block, a forgetting as "forget". */
    void awaitCalls(Endpoint endpoint, String expected) throws Exception {
        eventually(() -> assertThat(callsFor(endpoint)).isEqualTo(expected));
    }

    String callsFor(Endpoint endpoint) {
        return String.join(" ", calls.getOrDefault(endpoint, List.of()));
    }

    void awaitCount(EventCounter counter, long expected) throws Exception {
        eventually(
                () -> assertThat(subscriber.count(counter)).as(counter.name()).isEqualTo(expected));
    }

    void awaitConnected(int expected) throws Exception {
        eventually(() -> assertThat(subscriber.connectedPublishers()).isEqualTo(expected));
    }

    void awaitError(Endpoint endpoint, String cause) throws Exception {
        eventually(() -> {
            assertThat(subscriber.status(endpoint)).isNotNull();
            assertThat(subscriber.status(endpoint).lastError()).contains(cause);
        });
    }

    @Override
    public void apply(Endpoint rank, String topicModel, List<KvEvent> events) {
        if (failing) {
            throw new IllegalStateException("a defect in the sink");
        }
        model = topicModel;
        for (KvEvent event : events) {
            note(rank, event instanceof KvEvent.Stored stored ? Long.toString(stored.hashes()[0]) : "other");
        }
    }

    @Override
    public void joinedLate(Endpoint rank) {
        late.add(rank);
    }

    @Override
    public void forget(Endpoint rank) {
        note(rank, "forget");
    }

    private void note(Endpoint rank, String call) {
        calls.computeIfAbsent(rank, unused -> new CopyOnWriteArrayList<>()).add(call);
    }

    @Override
    public void afterEach(ExtensionContext context) {
        if (subscriber != null) {
            subscriber.close();
        }
        if (loop != null) {
            loop.close();
        }
        publishers.forEach(FakePublisher::close);
        log.close();
        assertThat(log.warnings())
                .filteredOn(line -> line.contains("internal error"))
                .hasSize(failing ? 1 : 0);
    }

    /** Below the ephemeral range, so that no connection takes one in the meantime. */
    private static int freePorts() {
        while (true) {
            int first = ThreadLocalRandom.current().nextInt(12_000, 20_000);
            try {
                for (int i = 0; i < PORTS; i++) {
                    new ServerSocket(first + i, 1, InetAddress.getLoopbackAddress()).close();
                }
                return first;
            } catch (IOException taken) {
                continue;
            }
        }
    }
}
