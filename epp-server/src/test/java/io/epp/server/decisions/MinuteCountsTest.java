package io.epp.server.decisions;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

class MinuteCountsTest {
    private enum Count {
        UNUSED,
        EVENTS
    }

    @Test
    void countsAllOfTheLast55SecondsAndNothingOverAMinuteOld() {
        var random = new Random(1);
        var counts = new MinuteCounts<>(Count.class);
        List<Long> times = new ArrayList<>();
        // The clock starts below zero and passes it, and it sometimes jumps by more than a minute.
        long now = -Duration.ofMinutes(10).toNanos();
        for (int i = 0; i < 2000; i++) {
            counts.add(Count.EVENTS, 1, now);
            times.add(now);
            now += Duration.ofMillis(random.nextInt(i % 100 == 0 ? 150_000 : 2000))
                    .toNanos();

            assertThat(counts.sum(Count.EVENTS, now)).isBetween(within(55, times, now), within(60, times, now));
            assertThat(counts.sum(Count.UNUSED, now)).isZero();
        }
    }

    private static long within(int seconds, List<Long> times, long now) {
        return times.stream()
                .filter(time -> now - time <= Duration.ofSeconds(seconds).toNanos())
                .count();
    }
}
