package io.epp.server.extproc;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class BatchPaceTest {
    private static final long MICRO = 1000;

    private long now;

    /** Gives the sleep, in microseconds, after many turns of one chunk each that take no time. */
    private long sleepAt(BatchPace pace, long gapMicros) {
        long sleep = 0;
        for (int turn = 0; turn < 200; turn++) {
            now += gapMicros * MICRO;
            sleep = pace.sleepAfter(1, now, now);
        }
        return sleep / MICRO;
    }

    @ParameterizedTest
    @CsvSource({"2000, 10000, 0", "2000, 600, 0", "2000, 100, 2000", "2000, 10, 320", "0, 10, 0"})
    void sleepsForAFullBatchWithinTheLimitAndNotAtAllWhileChunksAreFew(long limit, long gap, long sleep) {
        assertThat(sleepAt(new BatchPace(limit * MICRO, now), gap)).isEqualTo(sleep);
    }

    @Test
    void loopThatIsFullyBusyDoesNotSleep() {
        var pace = new BatchPace(2000 * MICRO, now);
        sleepAt(pace, 5);

        assertThat(pace.sleepAfter(40, now, now + 40 * 5 * MICRO)).isZero();
    }

    @ParameterizedTest
    @CsvSource({"10000, 2000", "2100, 0"})
    void streamWithAChunkInEveryBatchIsNotHeldBack(long gapOfTheStream, long sleep) {
        var pace = new BatchPace(2000 * MICRO, now);
        sleepAt(pace, 100);

        pace.onChunk(now - gapOfTheStream * MICRO, now);

        assertThat(pace.sleepAfter(1, now, now) / MICRO).isEqualTo(sleep);
    }

    @Test
    void requestKeepsTheLoopAwakeForAMoment() {
        var pace = new BatchPace(2000 * MICRO, now);
        sleepAt(pace, 100);

        pace.hurry(now);

        assertThat(pace.sleepAfter(10, now, now + 1000 * MICRO)).isZero();
        assertThat(sleepAt(pace, 100)).isEqualTo(2000);
    }
}
