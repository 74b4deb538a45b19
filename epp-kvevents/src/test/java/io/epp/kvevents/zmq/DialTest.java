package io.epp.kvevents.zmq;

import static io.epp.kvevents.zmq.EventCounter.CLEARED_EVENTS;
import static io.epp.kvevents.zmq.EventCounter.DECODE_ERRORS;
import static io.epp.kvevents.zmq.EventCounter.GAPS;
import static io.epp.kvevents.zmq.EventCounter.MESSAGES;
import static io.epp.kvevents.zmq.EventCounter.OVERSIZE_MESSAGES;
import static io.epp.kvevents.zmq.EventCounter.REMOVED_EVENTS;
import static io.epp.kvevents.zmq.EventCounter.RESTARTS;
import static io.epp.kvevents.zmq.EventCounter.STORED_EVENTS;
import static io.epp.kvevents.zmq.EventCounter.UNKNOWN_EVENTS;
import static io.epp.kvevents.zmq.EventCounter.UNKNOWN_FIELDS;
import static io.epp.kvevents.zmq.SubscriberRig.LOOPBACK;
import static io.epp.kvevents.zmq.SubscriberRig.MAX_MESSAGE_BYTES;
import static io.epp.kvevents.zmq.SubscriberRig.spec;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Port;
import io.epp.kvevents.wire.Payloads;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class DialTest {
    @RegisterExtension
    final SubscriberRig rig = new SubscriberRig();

    @Test
    void engineThatRestartsInPlaceLosesItsBlocksAndIsHeardAgain() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        rig.dial();
        FakePublisher first = rig.dialled(0);
        first.publish(0, 1);
        rig.awaitCalls(endpoint, "0 1");

        first.close();
        rig.awaitCalls(endpoint, "0 1 forget");
        rig.awaitConnected(0);
        rig.dialled(0).publish(2);

        rig.awaitCalls(endpoint, "0 1 forget 2");
        rig.awaitCount(RESTARTS, 1);
        assertThat(rig.subscriber.status(endpoint))
                .isEqualTo(new PublisherStatus(
                        new Address(LOOPBACK, rig.port), true, 3, rig.clock.nanos(), "the connection was lost", null));
    }

    @Test
    void ranksThatShareATopicAreToldApartByTheirPorts() throws Exception {
        rig.poolOfOne();
        List<Port> ports = new ArrayList<>();
        rig.datastore.subscribeToPorts((added, removed) -> ports.addAll(added));
        rig.datastore.split(Map.of(ports.get(0), Set.of(2, 3, 4, 5)));
        List<Endpoint> ranks = rig.datastore.snapshot().endpoints();
        rig.dial();

        for (int rank = 2; rank <= 5; rank++) {
            FakePublisher publisher = rig.dialled(rank);
            publisher.topic = "kv@127.0.0.1:8000@org/model";
            publisher.publish(10L * rank);
        }

        eventually(() -> assertThat(ranks.stream().map(rig::callsFor)).containsExactly("20", "30", "40", "50"));
        assertThat(rig.model).isEqualTo("org/model");
        rig.awaitConnected(4);
    }

    @Test
    void rankFromTheMetricsPageMovesTheConnection() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        rig.dial();
        rig.dialled(0).publish(0);
        rig.awaitCalls(endpoint, "0");

        rig.datastore.reportRanks(endpoint, Set.of(3));
        rig.dialled(3).publish(30);

        rig.awaitCalls(endpoint, "0 forget 30");
    }

    @Test
    void portWithSeveralRanksIsNotDialledAndTheLogSaysWhy() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        rig.datastore.reportRanks(endpoint, Set.of(0, 1));

        rig.dial();

        rig.awaitError(endpoint, "--split-engine-ranks");
        assertThat(rig.subscriber.status(endpoint).dialled()).isNull();
        assertThat(rig.log.warnings()).singleElement().asString().contains("test/a", "serves 2 data-parallel ranks");
    }

    @Test
    void addressThatPassesToAnotherPodKeepsNoCredit() throws Exception {
        Endpoint before = rig.poolOfOne();
        rig.dial();
        FakePublisher publisher = rig.dialled(0);
        publisher.publish(0);
        rig.awaitCalls(before, "0");

        Endpoint after = rig.pool(spec("b", LOOPBACK, 8000)).get(0);
        publisher.awaitSubscriber().publish(1);

        rig.awaitCalls(after, "1");
        assertThat(rig.callsFor(before)).isEqualTo("0 forget");
        assertThat(rig.subscriber.status(before)).isNull();
    }

    @Test
    void dialsIpv6() throws Exception {
        Endpoint endpoint = rig.pool(spec("a", "::1", 8000)).get(0);
        rig.dial();

        rig.publisher().bind("[::1]", rig.port).awaitSubscriber().publish(0);

        rig.awaitCalls(endpoint, "0");
    }

    @Test
    void gapOrRepeatWithoutReplayForgetsTheRank() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        rig.dial();

        rig.dialled(0).publish(5, 6, 8, 10, 10, 11);

        rig.awaitCalls(endpoint, "5 6 forget 8 forget 10 forget 10 11");
        rig.awaitCount(GAPS, 2);
        rig.awaitCount(RESTARTS, 1);
        assertThat(rig.log.warnings()).hasSize(2).first().asString().contains("test/a", "batches 7 to 7 were missed");
    }

    @Test
    void bothEncodingsAreCountedByEventType() throws Exception {
        rig.poolOfOne();
        rig.dial();
        FakePublisher publisher = rig.dialled(0);

        publisher.publish(0, Payloads.fixture("01-array-first-negative-hashes"));
        publisher.publish(1, Payloads.fixture("15-map-unknown-fields-and-type"));

        rig.awaitCount(UNKNOWN_EVENTS, 1);
        rig.awaitCount(UNKNOWN_FIELDS, 1);
        rig.awaitCount(STORED_EVENTS, 3);
        rig.awaitCount(REMOVED_EVENTS, 2);
        rig.awaitCount(CLEARED_EVENTS, 1);
        rig.awaitCount(MESSAGES, 2);
        eventually(
                () -> assertThat(rig.log.warnings()).singleElement().asString().contains("\"BlockPinned\""));
    }

    @Test
    void damagedPayloadForgetsTheRankAndIsLoggedOnce() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        rig.dial();
        FakePublisher publisher = rig.dialled(0);

        publisher.publish(0);
        publisher.publish(1, Payloads.fixture("22-malformed-field-type"));
        publisher.publish(2);
        publisher.publishFrames(new byte[0], new byte[3], new byte[1]);
        publisher.publishFrames(new byte[9][1]);
        publisher.publish(3);

        rig.awaitCalls(endpoint, "0 forget 2 3");
        rig.awaitCount(DECODE_ERRORS, 3);
        assertThat(rig.log.warnings()).singleElement().asString().contains("test/a", "token_ids: expected array");
    }

    @Test
    void oversizeMessageIsCountedAndTheRankIsHeardAgain() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        rig.dial();
        FakePublisher publisher = rig.dialled(0);
        publisher.publish(0);
        rig.awaitCalls(endpoint, "0");

        publisher.publish(1, new byte[MAX_MESSAGE_BYTES + 1]);
        publisher.publish(2);

        rig.awaitCalls(endpoint, "0 forget 2");
        rig.awaitCount(OVERSIZE_MESSAGES, 1);
        assertThat(rig.log.warnings()).singleElement().asString().contains("test/a", "limit of 4096 bytes");
    }

    @Test
    void closedPortIsReportedAndDialledUntilItOpens() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        rig.dial();
        rig.awaitError(endpoint, "nothing accepts connections at 127.0.0.1:" + rig.port);

        rig.dialled(0).publish(0);

        rig.awaitCalls(endpoint, "0");
        assertThat(rig.log.warnings()).hasSize(1);
    }

    @Test
    void portOfAnotherProtocolIsReported() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        try (var server = new ServerSocket(rig.port, 1, InetAddress.getLoopbackAddress())) {
            rig.dial();
            for (int attempt = 0; attempt < 4; attempt++) {
                try (Socket client = server.accept()) {
                    client.getOutputStream().write("HTTP/1.1 400 Bad Request\r\n\r\n".getBytes(UTF_8));
                }
            }

            rig.awaitError(endpoint, "does not answer as a ZeroMQ publisher");
        }
    }

    @Test
    void sinkThatThrowsLosesTheRankButNotTheThread() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        rig.failing = true;
        rig.dial();

        rig.dialled(0).publish(0, 1);

        rig.awaitCalls(endpoint, "forget forget");
    }

    @Test
    void closingForgetsEveryRank() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        rig.dial();
        rig.dialled(0).publish(0);
        rig.awaitCalls(endpoint, "0");

        rig.subscriber.close();

        assertThat(rig.callsFor(endpoint)).isEqualTo("0 forget");
    }
}
