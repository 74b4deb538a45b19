package io.epp.kvevents.zmq;

import static io.epp.kvevents.zmq.EventCounter.DECODE_ERRORS;
import static io.epp.kvevents.zmq.EventCounter.MESSAGES;
import static io.epp.kvevents.zmq.EventCounter.OVERSIZE_MESSAGES;
import static io.epp.kvevents.zmq.EventCounter.RESTARTS;
import static io.epp.kvevents.zmq.EventCounter.UNATTRIBUTED_MESSAGES;
import static io.epp.kvevents.zmq.SubscriberRig.LOOPBACK;
import static io.epp.kvevents.zmq.SubscriberRig.MAX_MESSAGE_BYTES;
import static io.epp.kvevents.zmq.SubscriberRig.spec;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.kvevents.Subscription;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class BindTest {
    @RegisterExtension
    final SubscriberRig rig = new SubscriberRig();

    private void bind(String topicFilter, int replayPort) throws IOException {
        rig.start(new Subscription(0, replayPort, "tcp://127.0.0.1:" + rig.port, topicFilter));
    }

    private FakePublisher connected(String topic, int rank) throws Exception {
        FakePublisher publisher = rig.publisher().connect(rig.port + rank).awaitSubscriber();
        publisher.topic = topic;
        publisher.rank = rank;
        return publisher;
    }

    @Test
    void ranksThatShareATopicConnectToTheirOwnPortsAndAreToldApart() throws Exception {
        List<Endpoint> ranks = rig.pool(IntStream.range(0, 8)
                .mapToObj(rank -> spec("r" + rank, LOOPBACK, 8000 + rank))
                .toArray(EndpointSpec[]::new));
        bind("kv@", 0);

        connected("kv@127.0.0.1:8000@m", 0).publish(7);
        connected("kv@127.0.0.1:8000@m", 3).publish(0, 1);

        eventually(() ->
                assertThat(ranks.stream().map(rig::callsFor)).containsExactly("7", "", "", "0 1", "", "", "", ""));
        rig.awaitConnected(2);
    }

    @Test
    void topicThatNamesNoOneIsCreditedToTheSendersAddress() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        bind("", 0);

        connected("", 0).publish(0);

        rig.awaitCalls(endpoint, "0");
    }

    @Test
    void strangerIsCountedAndLoggedOnceUntilItJoins() throws Exception {
        bind("kv@", 0);
        FakePublisher publisher = connected("filtered out", 0);
        publisher.publish(0);
        publisher.topic = "kv@a\nb@m";
        publisher.publish(1, 2);
        rig.awaitCount(UNATTRIBUTED_MESSAGES, 2);

        Endpoint endpoint = rig.pool(spec("a\nb", LOOPBACK, 8000)).get(0);
        publisher.publish(3);

        rig.awaitCalls(endpoint, "3");
        rig.awaitCount(MESSAGES, 3);
        assertThat(rig.log.warnings()).singleElement().asString().contains(LOOPBACK, "\"a?b\", rank 0");
    }

    @Test
    void newConnectionReplacesOneThatIsNotKnownToBeDead() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        bind("kv@", 0);
        FakePublisher old = connected("kv@a@m", 0);
        old.publish(0);
        rig.awaitCalls(endpoint, "0");
        FakePublisher restarted = connected("kv@a@m", 0);

        restarted.publish(1);
        rig.awaitCalls(endpoint, "0 forget 1");
        old.publish(1);
        rig.awaitCount(UNATTRIBUTED_MESSAGES, 1);
        restarted.close();

        rig.awaitCalls(endpoint, "0 forget 1 forget");
        rig.awaitCount(RESTARTS, 1);
        rig.awaitConnected(0);
    }

    @Test
    void damagedOrOversizeMessageForgetsTheRankOfItsConnection() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        bind("kv@", 0);
        FakePublisher publisher = connected("kv@a@m", 0);

        publisher.publish(0, new byte[1]);
        publisher.publish(1);
        publisher.publish(2, new byte[1]);
        publisher.publish(3);
        rig.awaitCalls(endpoint, "1 forget 3");
        publisher.publish(4, new byte[MAX_MESSAGE_BYTES + 1]);

        rig.awaitCalls(endpoint, "1 forget 3 forget");
        rig.awaitCount(DECODE_ERRORS, 2);
        rig.awaitCount(OVERSIZE_MESSAGES, 1);
    }

    @Test
    void firstMessageFetchesThePast() throws Exception {
        Endpoint endpoint = rig.poolOfOne();
        bind("kv@", rig.replayPort);
        FakePublisher publisher = connected("kv@a@m", 0).replayOn(rig.replayPort);

        publisher.publish(2);
        publisher.replay(0, 0, 1);

        rig.awaitCalls(endpoint, "0 1 2");
    }

    @Test
    void portInUseFailsTheStart() throws Exception {
        try (var taken = new ServerSocket(rig.port, 1, InetAddress.getLoopbackAddress())) {
            assertThatThrownBy(() -> bind("", 0))
                    .isInstanceOf(IOException.class)
                    .hasMessageStartingWith("cannot listen for KV events on tcp://127.0.0.1:" + taken.getLocalPort()
                            + ": Address already in use");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"5557", "ipc://events", "tcp://127.0.0.1", "tcp://127.0.0.1:70000"})
    void endpointOfAnotherFormFailsTheStart(String endpoint) {
        assertThatThrownBy(() -> rig.start(new Subscription(0, 0, endpoint, "")))
                .isInstanceOf(IOException.class)
                .hasMessageContaining(endpoint + ": expected tcp://HOST:PORT");
    }

    @ParameterizedTest
    @ValueSource(strings = {"127.0.0.1", "[::1]"})
    void portZeroTakesAFreeOne(String host) throws Exception {
        rig.start(new Subscription(0, 0, "tcp://" + host + ":0", ""));

        try (var client = new Socket(host, rig.subscriber.boundPort())) {
            assertThat(client.getInputStream().read()).as("ZeroMQ's greeting").isEqualTo(0xff);
        }
    }
}
