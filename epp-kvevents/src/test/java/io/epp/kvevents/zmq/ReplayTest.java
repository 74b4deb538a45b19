package io.epp.kvevents.zmq;

import static io.epp.kvevents.zmq.EventCounter.GAPS;
import static io.epp.kvevents.zmq.EventCounter.MESSAGES;
import static io.epp.kvevents.zmq.EventCounter.OVERSIZE_MESSAGES;
import static io.epp.kvevents.zmq.EventCounter.REPLAYS_FAILED;
import static io.epp.kvevents.zmq.EventCounter.REPLAYS_OK;
import static io.epp.kvevents.zmq.EventCounter.RESTARTS;
import static io.epp.kvevents.zmq.SubscriberRig.LOOPBACK;
import static io.epp.kvevents.zmq.SubscriberRig.MAX_MESSAGE_BYTES;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.kvevents.Subscription;
import io.epp.testing.TcpProxy;
import java.io.IOException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ReplayTest {
    @RegisterExtension
    final SubscriberRig rig = new SubscriberRig();

    private final Endpoint endpoint = rig.poolOfOne();
    private TcpProxy network;
    private FakePublisher engine;

    /** Events pass through a proxy, so that the connection can end while the engine lives. */
    @BeforeEach
    void connect() throws Exception {
        network = new TcpProxy(rig.port);
        startEngine();
        rig.start(new Subscription(network.port(), rig.replayPort, null, ""));
        engine.awaitSubscriber();
    }

    @AfterEach
    void closeNetwork() throws IOException {
        network.close();
    }

    private void startEngine() {
        engine = rig.publisher().replayOn(rig.replayPort).bind(LOOPBACK, rig.port);
    }

    private void catchUpTo1() throws Exception {
        engine.replay(0, 0, 1);
        rig.awaitCount(REPLAYS_OK, 1);
    }

    private void disconnect() throws Exception {
        network.cut();
        rig.awaitConnected(0);
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 7})
    void sinkIsToldIfTheBufferLacksTheFirstBatches(int oldest) throws Exception {
        engine.replay(0, oldest, oldest + 1);
        rig.awaitCount(REPLAYS_OK, 1);

        assertThat(rig.late).hasSize(oldest > 1 ? 1 : 0);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void firstConnectionFetchesThePastAndAGapIsClosed(boolean repliesHaveTopic) throws Exception {
        engine.repliesHaveTopic = repliesHaveTopic;
        engine.publish(2, 3);
        rig.awaitCount(MESSAGES, 2);
        engine.replay(0, 0, 1, 2);
        rig.awaitCalls(endpoint, "0 1 2 3");

        engine.publish(6);
        engine.replay(4, 4, 5, 6, 7);
        engine.publish(7, 8);

        rig.awaitCalls(endpoint, "0 1 2 3 4 5 6 7 8");
        rig.awaitCount(REPLAYS_OK, 2);
        rig.awaitCount(GAPS, 1);
        assertThat(rig.log.warnings()).isEmpty();
    }

    @Test
    void pastThatHasLeftTheBufferIsNoFault() throws Exception {
        engine.replay(0, 40, 41);

        rig.awaitCalls(endpoint, "40 41");
        rig.awaitCount(REPLAYS_OK, 1);
        assertThat(rig.log.warnings()).isEmpty();
    }

    @Test
    void gapThatHasLeftTheBufferForgetsTheRank() throws Exception {
        catchUpTo1();

        engine.publish(9);
        engine.replay(2, 7, 8, 9);
        engine.publish(10);

        rig.awaitCalls(endpoint, "0 1 forget 7 8 9 10");
        rig.awaitCount(REPLAYS_FAILED, 1);
        rig.awaitCount(REPLAYS_OK, 1);
        rig.awaitError(endpoint, "batches 2 to 6 were missed");
    }

    @Test
    void emptyAnswerToAGapForgetsTheRank() throws Exception {
        catchUpTo1();

        engine.publish(9);
        engine.replay(2);

        rig.awaitCalls(endpoint, "0 1 forget 9");
        rig.awaitCount(REPLAYS_FAILED, 1);
    }

    @Test
    void repliesThatTheEngineDroppedAreAskedForAgain() throws Exception {
        engine.replay(0, 0, 1, 5, 6);
        assertThat(engine.awaitReplayRequest()).isEqualTo(2);
        engine.reply(2, 3);
        rig.awaitCalls(endpoint, "0 1 2 3");

        rig.clock.advance(Replays.SILENCE);
        engine.replay(4, 4, 5, 6);

        rig.awaitCalls(endpoint, "0 1 2 3 4 5 6");
        rig.awaitCount(REPLAYS_OK, 1);
        rig.awaitCount(REPLAYS_FAILED, 0);
    }

    @Test
    void restOfAReplayIsAwaitedForLonger() throws Exception {
        engine.replay(0, 0, 1, 5);
        assertThat(engine.awaitReplayRequest()).isEqualTo(2);

        rig.clock.advance(Replays.RESUME_TIMEOUT);

        rig.awaitError(endpoint, "no reply for 30 s");
    }

    @Test
    void silentReplayPortHoldsLiveBatchesOnlyUntilTheDeadline() throws Exception {
        catchUpTo1();
        engine.publish(5, 6);
        engine.awaitReplayRequest();
        rig.awaitCount(MESSAGES, 4);
        assertThat(rig.callsFor(endpoint)).isEqualTo("0 1");

        rig.clock.advance(Replays.TIMEOUT);

        rig.awaitCalls(endpoint, "0 1 forget 5 6");
        assertThat(rig.log.warnings()).singleElement().asString().contains("test/a", "no reply for 5 s");
    }

    @Test
    void closedReplayPortFailsWithoutWaiting() throws Exception {
        catchUpTo1();
        engine.close();
        engine = rig.publisher().bind(LOOPBACK, rig.port).awaitSubscriber();

        engine.publish(2);

        rig.awaitCalls(endpoint, "0 1 forget 2");
        rig.awaitError(endpoint, "nothing accepts connections there");
    }

    @Test
    void oversizeReplyCostsOnlyTheBatchesUpToIt() throws Exception {
        engine.awaitReplayRequest();
        engine.reply(0);
        engine.reply("", 1, new byte[MAX_MESSAGE_BYTES + 1]);
        engine.reply(2);
        engine.reply("", -1, new byte[0]);

        rig.awaitCalls(endpoint, "0 forget 2");
        rig.awaitCount(OVERSIZE_MESSAGES, 1);
        rig.awaitCount(REPLAYS_OK, 1);
    }

    @Test
    void sameEngineKeepsItsBlocksOverALostConnection() throws Exception {
        catchUpTo1();
        disconnect();

        network.restore();
        engine.replay(1, 1, 2);
        rig.awaitCount(REPLAYS_OK, 2);
        rig.clock.advance(Sequencer.GRACE);
        engine.awaitSubscriber().publish(3);

        rig.awaitCalls(endpoint, "0 1 2 3");
        rig.awaitCount(RESTARTS, 0);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void newEngineIsFoundOutWhetherOrNotItsCountHasPassedTheOld(boolean passed) throws Exception {
        catchUpTo1();
        engine.close();
        startEngine();

        engine.replay(1, passed ? new long[] {1, 2} : new long[0]);
        engine.replay(0, 0);

        rig.awaitCalls(endpoint, "0 1 forget 0");
        rig.awaitCount(RESTARTS, 1);
    }

    @Test
    void rankThatStaysAwayIsForgotten() throws Exception {
        catchUpTo1();
        disconnect();
        assertThat(rig.callsFor(endpoint)).isEqualTo("0 1");

        rig.clock.advance(Sequencer.GRACE);
        rig.awaitCalls(endpoint, "0 1 forget");
        network.restore();
        engine.replay(0, 0, 1, 2);

        rig.awaitCalls(endpoint, "0 1 forget 0 1 2");
    }
}
