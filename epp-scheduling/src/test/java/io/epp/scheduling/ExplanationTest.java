package io.epp.scheduling;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.tuple;

import io.epp.datastore.Health;
import io.epp.scheduling.Explanation.Dropped;
import io.epp.scheduling.Explanation.Tie;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What an explanation says of ties, and of endpoints that were left out for their health. */
class ExplanationTest {
    private static Explanation explain(TestPool pool) throws Exception {
        var explainer = new Explainer(false);
        pool.scheduler.schedule(request(1, 100), null, explainer).close();
        return explainer.profiles().get(0);
    }

    /** The first few of the three ranks have a request in flight. */
    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            {type: max-score-picker}                                  | 0 | 3 | max-score-picker | it was drawn at random
            {type: max-score-picker}                                  | 1 | 3 | max-score-picker | it was drawn at random from those with the fewest requests in flight
            {type: max-score-picker}                                  | 2 | 3 | max-score-picker | it had the fewest requests in flight
            {type: max-score-picker, parameters: {tieBreak: random}}  | 2 | 3 | max-score-picker | it was drawn at random
            {type: cost-scorer}, {type: max-score-picker}             | 0 | 3 | cost-scorer      | it had gone longest without being picked
            {type: cost-scorer}, {type: max-score-picker}             | 1 | 2 | cost-scorer      | it had gone longest without being picked
            {type: cost-scorer}, {type: random-picker}                | 0 | 3 | random-picker    | it was drawn at random
            {type: spy-picker}                                        | 0 | 3 | spy-picker       | ''
            """)
    void namesThePluginAndTheRuleThatBrokeATie(String plugins, int busy, int tied, String brokenBy, String rule)
            throws Exception {
        var pool = new TestPool(3, "plugins: [" + plugins + "]");
        for (int rank = 0; rank < busy; rank++) {
            pool.datastore.requestStarted(pool.rank(rank));
        }

        assertThat(explain(pool).tie()).isEqualTo(new Tie(tied, brokenBy, rule));
    }

    @Test
    void clearWinIsNoTieEvenIfTheLosersTie() throws Exception {
        var pool = new TestPool(3, "plugins: [{type: cost-scorer}]");
        pool.datastore.requestStarted(pool.rank(0));
        pool.datastore.requestStarted(pool.rank(1));

        assertThat(explain(pool).tie()).isNull();
    }

    @Test
    void countsEveryUnhealthyEndpointByItsCauseAndNamesTheFirstEight() throws Exception {
        var pool = new TestPool(12, "plugins: [{type: cost-scorer}]");
        assertThat(explain(pool).filters()).isEmpty();
        for (int rank = 0; rank < 10; rank++) {
            pool.datastore.noteOutcome(pool.rank(rank), Health.Outcome.STALLED, pool.clock.nanos());
        }
        pool.datastore.noteVitals(pool.rank(10), 0, true, pool.clock.nanos());

        Explanation explained = explain(pool);

        assertThat(explained.eligible()).isEqualTo(12);
        assertThat(explained.scored()).isOne();
        assertThat(explained.filters())
                .extracting(
                        Dropped::filter,
                        Dropped::reason,
                        Dropped::count,
                        dropped -> dropped.first().size())
                .containsExactly(
                        tuple("health", "it has requests and makes no progress", 10, 8),
                        tuple("health", "its engine is asleep", 1, 1));
    }

    @Test
    void saysThatHealthyEndpointsWereLeftOutForAProbe() throws Exception {
        var pool = new TestPool(2, "plugins: [{type: cost-scorer}]");
        pool.datastore.noteOutcome(pool.rank(0), Health.Outcome.STALLED, pool.clock.nanos());
        pool.clock.advance(Duration.ofSeconds(5));

        assertThat(explain(pool).filters()).singleElement().satisfies(dropped -> {
            assertThat(dropped.first()).isEqualTo(List.of(pool.rank(1).spec()));
            assertThat(dropped.reason()).contains("probe");
        });
    }
}
