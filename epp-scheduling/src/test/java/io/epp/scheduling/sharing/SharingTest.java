package io.epp.scheduling.sharing;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.Lease;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.scheduling.sharing.ReplicaInbox.Receipt;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Random;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class SharingTest {
    private final TestPool here = new TestPool(3, ConfigLoader.defaultText());
    private final TestPool there = new TestPool(3, ConfigLoader.defaultText());
    private final AtomicInteger wakeUps = new AtomicInteger();
    private final ReplicaOutbox outbox = new ReplicaOutbox(1, there.datastore, wakeUps::incrementAndGet);
    private final ReplicaInbox inbox = new ReplicaInbox(2, here.scheduler, here.datastore);

    SharingTest() throws Exception {
        there.scheduler.observe("news", outbox);
    }

    private List<Double> foreign() {
        return IntStream.range(0, 3)
                .mapToObj(rank -> here.rank(rank).foreignRequests(here.clock.nanos()))
                .toList();
    }

    @Test
    void secondTurnFollowsAnotherReplicasPlacementButNotUnderAnotherSalt() throws Exception {
        there.startOn(2, request(1, 4000)).close();
        outbox.takePlacements().forEach(message -> inbox.receive(message, 0));

        assertThat(here.serve(new Request("model", "salt", TestPool.prompt(1, 4000), true)))
                .isZero();
        assertThat(here.serve(request(1, 4000, 2, 500))).isEqualTo(2);
    }

    @Test
    void failedPlacementIsTakenBackInOtherReplicasTooButNotWhatWasCachedBefore() throws Exception {
        there.startOn(2, request(1, 1024)).close();
        there.startOn(2, request(1, 1024, 2, 4096)).onFailed();

        assertThat(outbox.takePlacements().stream().map(message -> inbox.receive(message, 0)))
                .containsExactly(Receipt.PLACEMENT, Receipt.PLACEMENT, Receipt.WITHDRAWAL);
        assertThat(here.startOn(2, request(1, 1024, 2, 4096)).predictedTokens()).isEqualTo(1024);
    }

    @Test
    void loadFollowsChangesHealsAfterALossAndExpires() throws Exception {
        Lease first = there.startOn(1, request(1, 1));
        there.startOn(2, request(1, 1));
        inbox.receive(outbox.takeLoad(false), 0);
        assertThat(foreign()).containsExactly(0.0, 1.0, 1.0);
        assertThat(outbox.takeLoad(false)).isNull();

        first.close();
        outbox.takeLoad(false);
        inbox.receive(outbox.takeLoad(true), 0);
        inbox.expire(ReplicaInbox.EXPIRY.toNanos() - 1);
        assertThat(foreign()).containsExactly(0.0, 0.0, 1.0);

        inbox.expire(ReplicaInbox.EXPIRY.toNanos());
        assertThat(foreign()).allMatch(count -> count.isNaN());
        assertThat(wakeUps).hasValue(2);
    }

    @Test
    void requestsThatAScrapeAlsoShowsCountOnce() throws Exception {
        there.startOn(0, request(1, 1));
        there.startOn(1, request(1, 1));
        here.report(0, 1, 0);
        here.report(1, 5, 0);

        inbox.receive(outbox.takeLoad(true), 0);

        assertThat(foreign()).containsExactly(1.0, 5.0, 0.0);
    }

    @Test
    void newsThatNobodyTakesIsBounded() throws Exception {
        Request huge = new Request("model", "", Prompt.ofHashes(new long[1 << 18], 1 << 24), true);
        for (int i = 0; i < 6; i++) {
            there.serve(huge);
        }

        assertThat(outbox.dropped()).isEqualTo(2);
        assertThat(outbox.takePlacements())
                .hasSize(4)
                .allMatch(message -> inbox.receive(message, 0) == Receipt.PLACEMENT);
    }

    /** Releases mix in a rollout. If these bytes must change, so must the version. */
    @Test
    void versionOneIsStable() throws Exception {
        there.startOn(2, request(1, 256));

        assertThat(HexFormat.of().formatHex(outbox.takePlacements().get(0)))
                .isEqualTo("01010000000000000001ccd18c181f67603300000004"
                        + "eca3a5416df0a9aaa3d85c8b245e527a58b47f97e137f2543805bb7e55caffff");
        assertThat(HexFormat.of().formatHex(outbox.takeLoad(true)))
                .isEqualTo("0102000000000000000100000001ccd18c181f67603300000001");
    }

    @Test
    void laterReleasesMayAddFieldsAndKindsOrChangeTheVersion() {
        byte[] longer = Arrays.copyOf(outbox.takeLoad(true), 100);
        assertThat(inbox.receive(longer, 0)).isEqualTo(Receipt.LOAD);
        assertThat(new ReplicaInbox(1, there.scheduler, there.datastore).receive(longer, 0))
                .isEqualTo(Receipt.OWN);
        longer[1] = 99;
        assertThat(inbox.receive(longer, 0)).isEqualTo(Receipt.UNKNOWN_KIND);
        longer[0] = 2;
        assertThat(inbox.receive(longer, 0)).isEqualTo(Receipt.OTHER_VERSION);
    }

    @Property(seed = "1", tries = 300)
    void cutMessageIsDamagedAndNoChangeOfAByteThrows(@ForAll long seed) throws Exception {
        var random = new Random(seed);
        there.start(request(random.nextInt(), 256 + random.nextInt(500)));
        byte[] placement = outbox.takePlacements().get(0);
        byte[] message = random.nextBoolean() ? placement : outbox.takeLoad(random.nextBoolean());

        assertThat(inbox.receive(Arrays.copyOf(message, random.nextInt(message.length)), 0))
                .isEqualTo(Receipt.DAMAGED);
        message[random.nextInt(message.length)] = (byte) random.nextInt();
        inbox.receive(message, 0);
        assertThat(foreign()).noneMatch(count -> count < 0);
    }

    @Test
    void shortPromptsCountForMoreThanTheirHashes() throws Exception {
        var small = new ReplicaOutbox(1, there.datastore, () -> {}, 1024);
        there.scheduler.observe("small", small);
        for (int i = 0; i < 5; i++) {
            there.serve(request(i, 256));
        }

        assertThat(small.waitingBytes()).isEqualTo(1024);
        assertThat(small.dropped()).isEqualTo(3);
    }

    @Test
    void loadOfMoreReplicasOrKeysThanFitIsSkippedUntilOthersExpire() {
        var small = new ReplicaInbox(2, here.scheduler, here.datastore, 2 * 16_384 + 3 * 64, new StoredResponses(0));
        List<Endpoint> ranks = there.datastore.snapshot().endpoints();

        assertThat(small.receive(ReplicaCodec.load(ReplicaCodec.WHOLE_LOAD, 10, ranks), 0))
                .isEqualTo(Receipt.LOAD);
        assertThat(small.receive(ReplicaCodec.load(ReplicaCodec.WHOLE_LOAD, 11, ranks), 0))
                .isEqualTo(Receipt.NO_ROOM);
        assertThat(small.receive(ReplicaCodec.load(ReplicaCodec.WHOLE_LOAD, 11, List.of()), 0))
                .isEqualTo(Receipt.LOAD);
        assertThat(small.receive(ReplicaCodec.load(ReplicaCodec.WHOLE_LOAD, 12, List.of()), 0))
                .isEqualTo(Receipt.NO_ROOM);
        assertThat(small.receive(ReplicaCodec.load(ReplicaCodec.WHOLE_LOAD, 10, ranks), 0))
                .isEqualTo(Receipt.LOAD);

        small.expire(ReplicaInbox.EXPIRY.toNanos());
        assertThat(small.bytes()).isZero();
    }
}
