package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class BackoffTest {
    private static final Duration INTERVAL = Duration.ofMillis(50);

    @Test
    void pauseDoublesUpToASecondAndStartsOverAfterASuccess() {
        Backoff backoff = new Backoff();

        assertThat(Stream.generate(() -> ticksSkippedAfterFailure(backoff, INTERVAL))
                        .limit(7))
                .containsExactly(1, 2, 4, 8, 16, 20, 20);
        backoff.onSuccess();
        assertThat(ticksSkippedAfterFailure(backoff, INTERVAL)).isOne();
    }

    @Test
    void intervalLongerThanASecondIsPauseEnough() {
        assertThat(ticksSkippedAfterFailure(new Backoff(), Duration.ofSeconds(5)))
                .isZero();
    }

    @Test
    void pauseInProgressDoesNotStretchWithTheInterval() {
        Backoff backoff = new Backoff();
        for (int i = 0; i < 6; i++) {
            ticksSkippedAfterFailure(backoff, INTERVAL);
        }
        backoff.onFailure();

        assertThat(backoff.tick(INTERVAL)).isFalse();
        assertThat(backoff.tick(Duration.ofSeconds(4))).isTrue();
    }

    private static int ticksSkippedAfterFailure(Backoff backoff, Duration interval) {
        backoff.onFailure();
        int skipped = 0;
        while (!backoff.tick(interval)) {
            skipped++;
        }
        return skipped;
    }
}
