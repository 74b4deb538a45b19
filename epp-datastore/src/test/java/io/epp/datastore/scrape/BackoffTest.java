package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class BackoffTest {
    @Test
    void pauseDoublesUpToASecondAndStartsOverAfterASuccess() {
        Backoff backoff = new Backoff(Duration.ofMillis(50));

        assertThat(Stream.generate(() -> ticksSkippedAfterFailure(backoff)).limit(7))
                .containsExactly(1, 2, 4, 8, 16, 20, 20);
        backoff.onSuccess();
        assertThat(ticksSkippedAfterFailure(backoff)).isOne();
    }

    @Test
    void intervalLongerThanASecondIsPauseEnough() {
        assertThat(ticksSkippedAfterFailure(new Backoff(Duration.ofSeconds(5)))).isZero();
    }

    private static int ticksSkippedAfterFailure(Backoff backoff) {
        backoff.onFailure();
        int skipped = 0;
        while (!backoff.tick()) {
            skipped++;
        }
        return skipped;
    }
}
