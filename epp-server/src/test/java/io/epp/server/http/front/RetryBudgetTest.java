package io.epp.server.http.front;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.ManualClock;
import java.time.Duration;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class RetryBudgetTest {
    private final ManualClock clock = new ManualClock();
    private final RetryBudget budget = new RetryBudget(clock);

    private long spendAll() {
        return Stream.generate(budget::spend).takeWhile(allowed -> allowed).count();
    }

    @Test
    void overloadGetsOneRetryForFourRequestsAndTwoEachSecond() {
        assertThat(spendAll()).isEqualTo(20);
        IntStream.range(0, 40).forEach(request -> budget.onRequest(1));
        assertThat(spendAll()).isEqualTo(10);
        clock.advance(Duration.ofSeconds(3));
        assertThat(spendAll()).isEqualTo(6);
    }

    @Test
    void savingsAreCappedByTheOpenRequests() {
        IntStream.range(0, 10_000).forEach(request -> budget.onRequest(300));

        assertThat(spendAll()).isEqualTo(320);
    }
}
