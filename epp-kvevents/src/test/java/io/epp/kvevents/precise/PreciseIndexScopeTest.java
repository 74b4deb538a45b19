package io.epp.kvevents.precise;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.KvEvent.ExtraKey;
import io.epp.kvevents.KvEvent.ExtraKey.Media;
import io.epp.kvevents.KvEvent.ExtraKey.Opaque;
import io.epp.kvevents.KvEvent.ExtraKey.Text;
import io.epp.kvevents.TierWeights;
import io.epp.kvevents.TokenChain;
import io.epp.kvevents.precise.PreciseIndex.Coverage;
import io.epp.kvevents.precise.PreciseIndex.Skip;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class PreciseIndexScopeTest extends IndexFixture {
    private static final ExtraKey SQL = new Text("sql");
    private static final ExtraKey TENANT = new Text("tenant");

    private int runWithMedia(String model, String salt, Map<Integer, String> idByFirstToken) {
        var chain = new TokenChain();
        for (int i = 0; i < PROMPT.length; i++) {
            if (idByFirstToken.containsKey(i)) {
                chain.beginMedia(idByFirstToken.get(i));
            }
            chain.add(PROMPT[i]);
        }
        return index.lookup(model, false, salt, chain.keys(), TierWeights.DEFAULT)
                .run(rank);
    }

    @Test
    void topicsModelScopesTheRankEvenAfterABatchWithNoTopic() {
        index.apply(rank, "llama", List.of(prompt().stored()));
        publish();

        assertThat(lookup("llama", "").run(rank)).isEqualTo(8);
        assertThat(lookup("qwen", "").run(rank)).isZero();
        assertThat(lookup("qwen", "").coverage(rank)).isEqualTo(Coverage.OTHER_MODEL);
    }

    @Test
    void adapterThatOneRankNamedMatchesNoRanksBaseBlocks() {
        index.apply(other, MODEL, List.of(prompt().stored()));
        publish(prompt().adapter(1, "sql")
                .extraKeys(Collections.nCopies(8, List.of(SQL)))
                .stored());

        assertThat(pool.subList(0, 2)).map(lookup("sql", "")::run).containsExactly(8, 0);
        assertThat(lookup("sql", "").coverage(other)).isEqualTo(Coverage.COMPLETE);
        assertThat(run()).isZero();
    }

    @Test
    void adapterThatOnlyTheCallerKnowsMatchesNoBaseBlocks() {
        publish(prompt().stored());

        assertThat(index.lookup("sql", true, "", TokenChain.keysOf(PROMPT), TierWeights.DEFAULT)
                        .run(rank))
                .isZero();
    }

    @Test
    void adapterWithNoNameIsNeverTheBaseModel() {
        publish(prompt().adapter(1, null).stored());

        assertThat(run()).isZero();
        assertThat(index.skipped(Skip.UNNAMED_ADAPTER)).isEqualTo(8);
    }

    @Test
    void saltOfEitherEngineScopesTheWholeChain() {
        publish(
                prompt().blocks(0, 2).extraKeys(List.of(List.of(TENANT))).stored(),
                prompt().blocks(2, 8).stored());
        publish(other, prompt().cacheSalt("tenant").stored());

        assertThat(pool.subList(0, 2)).map(lookup(MODEL, "tenant")::run).containsExactly(8, 8);
        assertThat(pool.subList(0, 2)).map(lookup(MODEL, "")::run).containsExactly(0, 0);
    }

    @Test
    void saltMayEqualTheAdaptersName() {
        publish(prompt().adapter(1, "sql").extraKeys(List.of(List.of(SQL, SQL))).stored());

        assertThat(lookup("sql", "sql").run(rank)).isEqualTo(8);
        assertThat(lookup("sql", "").run(rank)).isZero();
    }

    @Test
    void twoInvisibleSaltsKeepAKeyUntilBothAreRemoved() {
        publish(
                prompt().seed(1).stored(),
                prompt().seed(2).stored(),
                prompt().seed(1).removed());
        assertThat(run()).isEqualTo(8);

        publish(prompt().seed(2).removed());

        assertThat(run()).isZero();
    }

    @Test
    void offloadWithTokensKeepsTheSaltThatItOmits() {
        publish(
                prompt().blocks(0, 4).extraKeys(List.of(List.of(TENANT))).stored(),
                prompt().in("CPU").stored(),
                prompt().removed());

        assertThat(lookup(MODEL, "tenant").weighted(rank)).isEqualTo(4);
        assertThat(run()).isZero();
    }

    @Test
    void mediaMatchByIdAndPosition() {
        publish(prompt().adapter(1, "sql")
                .extraKeys(List.of(
                        List.of(SQL, new Media("cat", 5), TENANT),
                        List.of(SQL, new Media("cat", -11), new Media("dog", 9)),
                        List.of(SQL, new Media("owl", 0))))
                .stored());

        assertThat(runWithMedia("sql", "tenant", Map.of(5, "cat", 25, "dog", 32, "owl")))
                .isEqualTo(8);
        assertThat(runWithMedia("sql", "tenant", Map.of(5, "cat", 25, "dog", 32, "bat")))
                .isEqualTo(2);
        assertThat(runWithMedia("sql", "tenant", Map.of(5, "cat", 26, "dog"))).isEqualTo(1);
        assertThat(runWithMedia("sql", "tenant", Map.of())).isZero();
    }

    @Test
    void mediaThatALookaheadHashListsEarlyCountsOnlyWhereItBegins() {
        publish(prompt().extraKeys(List.of(
                        List.of(new Media("cat", 16)),
                        List.of(new Media("cat", 0), new Media("dog", 18)),
                        List.of(new Media("dog", 2))))
                .stored());

        assertThat(runWithMedia(MODEL, "", Map.of(16, "cat", 34, "dog"))).isEqualTo(8);
        assertThat(runWithMedia(MODEL, "", Map.of(16, "cat", 34, "owl"))).isEqualTo(2);
    }

    @Test
    void embeddingsAndBareMediaIdsMatchNoPlainTokens() {
        publish(prompt().extraKeys(List.of(List.of(), List.of(new Opaque("aa58"))))
                .stored());
        publish(
                other,
                prompt().extraKeys(List.of(List.of(), List.of(), List.of(new Text("cat"))))
                        .stored());

        assertThat(pool.subList(0, 2)).map(lookup(PROMPT)::run).containsExactly(1, 2);
    }

    @Test
    void mediaOffsetsOutOfOrderOrPastTheBlockMatchNothing() {
        publish(prompt().extraKeys(
                        List.of(List.of(), List.of(new Media("cat", Integer.MAX_VALUE), new Media("dog", 2))))
                .stored());

        assertThat(run()).isEqualTo(1);
    }
}
