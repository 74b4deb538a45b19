package io.epp.kvevents.zmq;

import static io.epp.kvevents.zmq.RawPublisher.handshake;
import static io.epp.kvevents.zmq.RawPublisher.message;
import static io.epp.kvevents.zmq.SubscriberRig.LOOPBACK;
import static io.epp.kvevents.zmq.SubscriberRig.spec;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.kvevents.Subscription;
import io.epp.kvevents.wire.Payloads;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class EventMemoryTest {
    private static final int PART = 20_000;
    private static final int LARGE = 5 * PART;

    @RegisterExtension
    final SubscriberRig rig = new SubscriberRig();

    private final List<RawPublisher> publishers = new ArrayList<>();

    @BeforeEach
    void giveLittleMemory() {
        rig.memoryBytes = 14 * PART;
        rig.maxMessageBytes = KvEventSubscriber.DEFAULT_MAX_MESSAGE_BYTES;
    }

    @AfterEach
    void disconnect() throws IOException {
        for (RawPublisher publisher : publishers) {
            publisher.close();
        }
    }

    private List<Endpoint> listenFor(int pods) throws IOException {
        List<Endpoint> pool = rig.pool(IntStream.range(0, pods)
                .mapToObj(pod -> spec("p" + pod, "127.0.0." + (pod + 1), 8000))
                .toArray(EndpointSpec[]::new));
        rig.start(new Subscription(0, 0, "tcp://127.0.0.1:" + rig.port, "kv@"));
        return pool;
    }

    private RawPublisher connect() throws IOException {
        var publisher = new RawPublisher(rig.port);
        publishers.add(publisher);
        return publisher;
    }

    private static byte[] batchOf(int pod, int sequence, int padding) {
        return message("kv@p" + pod + "@m", sequence, FakePublisher.batch(1, sequence, 0, padding));
    }

    @Test
    void largeMessagesTakeTurnsAndNoneIsLost() throws Exception {
        List<Endpoint> pool = rig.pool(IntStream.range(0, 4)
                .mapToObj(rank -> spec("r" + rank, LOOPBACK, 8000 + rank))
                .toArray(EndpointSpec[]::new));
        List<FakePublisher> engines = IntStream.range(0, 4)
                .mapToObj(rank -> rig.publisher().bind(LOOPBACK, rig.port + rank))
                .toList();
        rig.dial();
        for (FakePublisher engine : engines) {
            engine.awaitSubscriber();
        }

        for (int batch = 0; batch < 5; batch++) {
            for (FakePublisher engine : engines) {
                engine.publish(batch, FakePublisher.batch(1, batch, 0, LARGE));
            }
        }

        for (Endpoint rank : pool) {
            rig.awaitCalls(rank, "0 1 2 3 4");
        }
        eventually(() -> assertThat(rig.subscriber.usedBytes()).isZero());
    }

    @Test
    void stalledMessageDelaysOnlyLargeOnesAndLosesItsPlace() throws Exception {
        List<Endpoint> pool = listenFor(3);
        connect().write(handshake("PUB"), Arrays.copyOf(batchOf(0, 0, LARGE), 1000));
        eventually(() -> assertThat(rig.subscriber.usedBytes()).isGreaterThan(LARGE));

        connect().write(handshake("PUB"), batchOf(1, 0, 0), batchOf(1, 1, 2 * PART));
        rig.awaitCalls(pool.get(1), "0");
        connect().write(handshake("PUB"), batchOf(2, 0, 0));
        rig.awaitCalls(pool.get(2), "0");
        assertThat(rig.callsFor(pool.get(1))).isEqualTo("0");

        rig.clock.advance(PayloadQueue.PATIENCE);

        rig.awaitCalls(pool.get(1), "0 1");
        rig.awaitCount(EventCounter.STALLED_MESSAGES, 1);
        assertThat(rig.log.warnings()).singleElement().asString().contains("while others waited for its memory");
    }

    @Test
    void messageOrEventsLargerThanTheMemoryAreDropped() throws Exception {
        Endpoint endpoint = listenFor(1).get(0);
        byte[] manyHashes = Payloads.pack(Map.of("type", "BlockRemoved", "block_hashes", Collections.nCopies(PART, 1)));

        connect()
                .write(
                        handshake("PUB"),
                        batchOf(0, 0, 0),
                        batchOf(0, 1, 6 * PART),
                        message("kv@p0@m", 2, manyHashes),
                        batchOf(0, 3, 0));

        rig.awaitCalls(endpoint, "0 forget forget 3");
        assertThat(rig.subscriber.maxMessageBytes()).isEqualTo(6 * PART);
        assertThat(rig.log.warnings()).hasSize(2).allMatch(warning -> warning.contains("120000 bytes"));
    }

    @Test
    void liveBatchWithNoRoomToWaitIsFetchedAfterTheReplay() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        FakePublisher engine = rig.publisher().replayOn(rig.replayPort).bind(LOOPBACK, rig.port);
        rig.start(new Subscription(rig.port, rig.replayPort, null, ""));

        engine.awaitSubscriber()
                .publish(
                        2,
                        Payloads.pack(
                                Map.of("type", "BlockRemoved", "block_hashes", Collections.nCopies(PART / 8, 1))));
        rig.awaitCount(EventCounter.DEFERRED_MESSAGES, 1);
        engine.replay(0, 0, 1);
        engine.replay(2, 2);

        rig.awaitCalls(endpoint, "0 1 2");
        eventually(() -> assertThat(rig.subscriber.usedBytes()).isZero());
    }

    @Test
    void connectionsPastTheLimitAreRefusedUntilOneEnds() throws Exception {
        listenFor(0);
        for (int i = 0; i < Acceptor.SPARE_CONNECTIONS; i++) {
            connect().write(handshake("PUB"));
        }

        assertThat(connect().awaitEnd()).isEmpty();
        rig.awaitCount(EventCounter.REFUSED_CONNECTIONS, 1);

        publishers.get(0).socket.shutdownOutput();
        publishers.get(0).awaitEnd();
        assertThat(connect().socket.getInputStream().read()).isEqualTo(0xFF);
    }
}
