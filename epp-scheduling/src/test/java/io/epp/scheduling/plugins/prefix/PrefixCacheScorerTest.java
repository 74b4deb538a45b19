package io.epp.scheduling.plugins.prefix;

import static io.epp.scheduling.TestPool.prompt;
import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.EngineMetrics;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PrefixCacheScorerTest {
    private static TestPool poolWith(String scorerParameters, String producerParameters) throws Exception {
        return new TestPool(2, """
                plugins:
                  - {type: prefix-cache-scorer, parameters: {%s}}
                  - {type: approx-prefix-cache-producer, parameters: {%s}}
                  - {type: spy-picker}
                """.formatted(scorerParameters, producerParameters));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            ''                                                    | ''                         | 0.25
            matchLengthWeight: 0.5, matchLengthScaleTokens: 1024  | ''                         | 0.25
            matchLengthWeight: 1, matchLengthScaleTokens: 2048    | ''                         | 0.0625
            matchLengthWeight: 0.5, matchLengthScaleTokens: 256   | ''                         | 0.625
            ''                                                    | maxPrefixTokensToMatch: 1024 | 0.5
            ''                                    | maxPrefixTokensToMatch: 0, maxPrefixBlocksToMatch: 10 | 0.8
            ''                                                    | blockSizeTokens: 384       | 0.16666666666666666
            ''                                                    | lruCapacityPerServer: 4    | 0.125
            """)
    void scoresAMatchOf512In2048Tokens(String scorer, String producer, double expected) throws Exception {
        var pool = poolWith(scorer, producer);
        pool.startOn(1, request(1, 512, 2, 100)).close();

        assertThat(pool.totals(request(1, 512, 3, 1536))).containsExactly(0, expected);
    }

    @ParameterizedTest
    @CsvSource({"255, true, 0", "256, true, 1", "11, false, 1"})
    void repeatEarnsCreditOnlyFrom256Tokens(int tokens, boolean preventPinning, double expected) throws Exception {
        var pool = poolWith("preventPinning: " + preventPinning, "");
        for (int i = 0; i < 20; i++) {
            pool.startOn(1, request(1, tokens)).close();
        }

        assertThat(pool.totals(request(1, tokens))).containsExactly(0, expected);
    }

    /** With 20 on one of two ranks the bound is 10 + 3 * sqrt(11) = 19.95; with 19 it is 19.22. */
    @ParameterizedTest
    @CsvSource({"19, true, 1", "20, true, 0", "20, false, 1"})
    void endpointPastTheLoadBoundEarnsNothing(int inFlight, boolean preventPinning, double expected) throws Exception {
        var pool = poolWith("preventPinning: " + preventPinning, "");
        for (int i = 0; i < inFlight; i++) {
            pool.startOn(1, request(1, 1024));
        }

        assertThat(pool.totals(request(1, 1024))).containsExactly(0, expected);
    }

    @Test
    void modelsAndSaltsShareNoPrefix() throws Exception {
        var pool = poolWith("", "");
        pool.startOn(1, new Request("a", "bc", prompt(1, 512), true)).close();

        assertThat(pool.totals(new Request("a", "", prompt(1, 512), true))[1]).isZero();
        assertThat(pool.totals(new Request("ab", "c", prompt(1, 512), true))[1]).isZero();
        assertThat(pool.totals(new Request("a", "bc", prompt(1, 512), false))[1])
                .isOne();
    }

    @Test
    void promptsOfABatchAreMatchedApartAndSummed() throws Exception {
        var pool = poolWith("", "");
        pool.startOn(1, request(2, 256)).close();
        var batch = new Prompt.Builder();
        for (int i = 0; i < 1024; i++) {
            batch.token(i < 768 ? 1 : 2);
            if (i == 767) {
                batch.endSequence();
            }
        }

        assertThat(pool.totals(new Request("model", "", batch.build(), true))).containsExactly(0, 0.25);
    }

    @ParameterizedTest
    @CsvSource({"true, 0.5", "false, 1"})
    void autoTuneSizesTheIndexByTheEnginesCache(boolean autoTune, double expected) throws Exception {
        var pool = poolWith("", "autoTune: " + autoTune);
        pool.report(1, new EngineMetrics(0, 0, 0, 16, 1024, null));
        pool.startOn(1, request(1, 2048)).close();

        assertThat(pool.totals(request(1, 2048))[1]).isEqualTo(expected);
    }

    @Test
    void offloadTierAddsToTheIndex() throws Exception {
        var pool = poolWith("", "autoTune: true");
        pool.report(1, new EngineMetrics(0, 0, 0, 16, 1024, null).withOffloadTokens(512));
        pool.startOn(1, request(1, 2048)).close();

        assertThat(pool.totals(request(1, 2048))[1]).isEqualTo(0.75);
    }
}
