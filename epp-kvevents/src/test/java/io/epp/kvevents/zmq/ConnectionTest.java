package io.epp.kvevents.zmq;

import static io.epp.kvevents.zmq.RawPublisher.handshake;
import static io.epp.kvevents.zmq.RawPublisher.join;
import static io.epp.kvevents.zmq.RawPublisher.message;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.kvevents.Subscription;
import java.io.IOException;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;

class ConnectionTest {
    @RegisterExtension
    final SubscriberRig rig = new SubscriberRig();

    private final Endpoint endpoint = rig.poolOfOne();

    @BeforeEach
    void listen() throws IOException {
        rig.start(new Subscription(0, 0, "tcp://127.0.0.1:" + rig.port, "kv@"));
    }

    @Test
    void messagesOfAnySizeAreReadWhereverTheirBytesAreSplit() throws Exception {
        var random = new Random(1);
        byte[] bytes = handshake("PUB");
        for (int batch = 0; batch < 300; batch++) {
            byte[] payload = FakePublisher.batch(1, batch, 0, random.nextInt(random.nextBoolean() ? 200 : 3000));
            bytes = join(bytes, message("kv@a@" + "m".repeat(random.nextInt(1500)), batch, payload));
        }
        try (var publisher = new RawPublisher(rig.port)) {
            for (int at = 0, end; at < bytes.length; at = end) {
                end = Math.min(bytes.length, at + 1 + random.nextInt(random.nextBoolean() ? 9 : 900));
                publisher.write(Arrays.copyOfRange(bytes, at, end));
            }
            rig.awaitCalls(
                    endpoint,
                    IntStream.range(0, 300).mapToObj(Integer::toString).collect(Collectors.joining(" ")));
        }
    }

    @Test
    void damagedBytesEndAtMostTheirConnectionAndLeaveNoMemoryInUse() throws Exception {
        var random = new Random(2);
        for (int i = 0; i < 300; i++) {
            byte[] bytes = join(handshake("PUB"), message("kv@b@m", 0, FakePublisher.batch(1, 0, 0, 300)));
            bytes[random.nextInt(140)] = (byte) (random.nextBoolean() ? random.nextInt(8) : random.nextInt());
            try (var publisher = new RawPublisher(rig.port)) {
                publisher.write(bytes);
            }
        }
        try (var publisher = new RawPublisher(rig.port)) {
            eventually(() -> assertThat(rig.subscriber.usedBytes()).isZero());
            publisher.write(handshake("PUB"), message("kv@a@m", 0, FakePublisher.batch(1, 7, 0, 0)));
            rig.awaitCalls(endpoint, "7");
        }
    }

    @Test
    void heartbeatIsAnsweredAndOtherTopicsArePassedOver() throws Exception {
        try (var publisher = new RawPublisher(rig.port)) {
            publisher.write(
                    handshake("XPUB"),
                    Zmtp.frame(Zmtp.COMMAND, "\4PING\0\0echo".getBytes(ISO_8859_1)),
                    message("k", 0, FakePublisher.batch(1, 0, 0, 0)));
            publisher.socket.shutdownOutput();

            assertThat(publisher.awaitEnd()).endsWith("SUB\0\4\1kv@\4\11\4PONGecho");
            assertThat(rig.subscriber.count(EventCounter.MESSAGES)).isZero();
        }
    }

    @Test
    void socketOfAnotherKindGetsNoSubscription() throws Exception {
        try (var publisher = new RawPublisher(rig.port)) {
            publisher.write(handshake("ROUTER"));

            assertThat(publisher.awaitEnd()).endsWith("SUB");
        }
    }
}
