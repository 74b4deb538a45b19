package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** The default settings in virtual time, with a timer that fires every millisecond. */
class ScrapeScheduleTest {
    private static final long MILLI = Duration.ofMillis(1).toNanos();

    private final ScrapeBudget budget = new ScrapeBudget(ScrapeSettings.DEFAULTS);
    private long now = -Duration.ofDays(1).toNanos();
    private final ScrapeSchedule<Integer> schedule = new ScrapeSchedule<>(budget, now);
    private final Map<Integer, Long> lastTurns = new HashMap<>();
    private long longestWait;
    private int size;

    @Test
    void smallPoolKeepsTheConfiguredIntervalAndThreshold() {
        add(0, 10);

        assertThat(run(1000)).hasSize(200);
        assertThat(budget.interval()).hasMillis(50);
        assertThat(Duration.ofNanos(budget.freshNanos())).hasSeconds(2);
    }

    @Test
    void largePoolStartsAtTheBudgetsPaceAndGoesRoundEvenly() {
        add(0, 8000);

        for (int tenth = 0; tenth < 120; tenth++) {
            assertThat(run(100)).hasSizeBetween(199, 201);
            assertThat(lastTurns.size()).isGreaterThanOrEqualTo(Math.min(8000, 200 * tenth));
        }
        assertThat(budget.interval()).hasSeconds(4);
        assertThat(Duration.ofNanos(longestWait)).isBetween(Duration.ofMillis(4000), Duration.ofMillis(4002));
        assertThat(Duration.ofNanos(budget.freshNanos())).hasSeconds(12);
    }

    @Test
    void stallIsNotMadeUpForInOneBurst() {
        add(0, 8000);
        now += 60_000 * MILLI;

        assertThat(run(1)).hasSize((int) (ScrapeSchedule.CATCH_UP.toNanos() / budget.spacingNanos()) + 1);
    }

    @Test
    void newcomerDoesNotWaitForTheRound() {
        add(0, 8000);
        run(5000);

        add(8000, 8001);

        assertThat(run(1)).contains(8000);
    }

    @Test
    void churnBeyondTheBudgetLeavesTurnsAtMostTwoIntervalsApart() {
        add(0, 2000);
        run(1000);

        for (int first = 2000; first < 100_000; first += 1000) {
            add(first, first + 1000);
            run(100);
            remove(first, first + 1000);
        }

        long twoIntervalsAtThePeak = 2 * 3000 * budget.spacingNanos();
        assertThat(longestWait).isLessThanOrEqualTo(twoIntervalsAtThePeak);
        assertThat(now - lastTurns.get(0)).isLessThanOrEqualTo(twoIntervalsAtThePeak);
    }

    @Test
    void intervalShrinksBackWithThePool() {
        add(0, 8000);
        run(5000);

        remove(10, 8000);

        assertThat(run(1000)).hasSize(200).allMatch(member -> member < 10);
        assertThat(Duration.ofNanos(budget.freshNanos())).hasSeconds(2);
    }

    private void add(int from, int to) {
        IntStream.range(from, to).forEach(schedule::add);
        size += to - from;
        budget.resize(size);
    }

    private void remove(int from, int to) {
        IntStream.range(from, to).forEach(schedule::remove);
        size -= to - from;
        budget.resize(size);
    }

    private List<Integer> run(int millis) {
        List<Integer> turns = new ArrayList<>();
        for (int i = 0; i < millis; i++) {
            for (Integer member = schedule.next(now); member != null; member = schedule.next(now)) {
                turns.add(member);
                longestWait = Math.max(longestWait, now - lastTurns.getOrDefault(member, now));
                lastTurns.put(member, now);
            }
            now += MILLI;
        }
        return turns;
    }
}
