package io.epp.server.memory;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.memory.MemoryShares.Asked;
import io.epp.server.memory.RequestMemory.Hold;
import io.epp.server.memory.RequestMemory.Part;
import io.epp.testing.ManualClock;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class RequestMemoryTest {
    private static final long MIB = 1 << 20;

    /** What the JVM reports under a memory limit of 512 MiB. */
    private static final long HEAP = 251 * MIB;

    private final MemoryShares shares = MemoryShares.of(HEAP, Asked.NOTHING);
    private final RequestMemory memory = new RequestMemory(shares, new ManualClock());

    @Test
    void largestBodyFitsAndTheDefaultOneDoesInAGibibyte() {
        assertThat(shares.largestBody() / MIB).isEqualTo(33);
        assertThat(memory.hold(Part.BODIES).tryResize(MemoryShares.costOfBody(shares.largestBody())))
                .isTrue();
        assertThat(shares.notices()).isEmpty();
        assertThat(MemoryShares.of(507 * MIB, Asked.NOTHING).largestBody()).isEqualTo(64 * MIB);
    }

    @Test
    void limitsThatMemoryCannotHonourAreLoweredWithTheRealFigure() {
        var lowered = MemoryShares.of(HEAP, new Asked(1024 * MIB, 10_240 * MIB, 10_240 * MIB));

        assertThat(lowered.index() + lowered.requests()).isLessThan(HEAP * 7 / 10);
        assertThat(lowered.notices())
                .satisfiesExactly(
                        notice -> assertThat(notice).contains("--max-index-size", "only " + lowered.index()),
                        notice -> assertThat(notice).contains("--max-held-bodies-size", "only " + lowered.bodies()),
                        notice -> assertThat(notice).contains("--max-body-size", "only " + lowered.largestBody()));
    }

    @ParameterizedTest
    @ValueSource(ints = {100_000, 1_000_000, 30_000_000})
    void smallRequestsStillFitOnceLargerOnesAreRefused(int size) {
        for (Part part : List.of(Part.BODIES, Part.STREAMS)) {
            assertThat(Stream.generate(() -> memory.hold(part).tryResize(size))
                            .takeWhile(fits -> fits)
                            .count())
                    .isPositive();
        }
        for (int i = 0; i < 50; i++) {
            assertThat(memory.hold(Part.STREAMS).tryResize(8000)
                            && memory.hold(Part.BODIES).tryResize(2000))
                    .isTrue();
        }
    }

    @Test
    void answersUnderWayHaveRoomThatUploadsDoNot() {
        Hold uploads = memory.hold(Part.UNREAD);
        assertThat(uploads.tryResize(memory.limit(Part.UNREAD))).isFalse();
        assertThat(uploads.tryResize(memory.limit(Part.UNREAD), true)).isTrue();
        assertThat(memory.refusals().of(Part.UNREAD)).isOne();
    }

    @Property(seed = "16", tries = 50)
    void noPartPassesItsLimitAndAllReturnToZero(@ForAll long seed) {
        var random = new Random(seed);
        List<Hold> holds = IntStream.range(0, 60)
                .mapToObj(i -> memory.hold(Part.values()[i % 4]))
                .toList();
        for (int step = 0; step < 500; step++) {
            Hold hold = holds.get(random.nextInt(holds.size()));
            long before = hold.bytes();
            long size = random.nextLong(1L << random.nextInt(27));
            assertThat(hold.tryResize(size, random.nextBoolean()) ? size : before)
                    .isEqualTo(hold.bytes());
            assertThat(Part.values()).allMatch(part -> memory.used(part) <= memory.limit(part));
            assertThat(memory.used(Part.BODIES) + memory.used(Part.STREAMS)).isLessThanOrEqualTo(shares.requests());
        }
        holds.forEach(Hold::close);
        assertThat(Part.values()).allMatch(part -> memory.used(part) == 0);
    }
}
