package io.epp.scheduling.plugins.prefix;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.Place;
import io.epp.kvevents.Subscription;
import io.epp.kvevents.TokenChain;
import io.epp.scheduling.Lease;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.TokenKeys;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.scheduling.plugins.prefix.PrecisePrefixCacheProducer.Basis;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PrecisePrefixCacheProducerTest {
    private static final int[] TOKENS = IntStream.range(0, 1024).toArray();

    private TestPool pool;
    private PrecisePrefixCacheProducer producer;

    /** The totals are the share of the prompt that each rank is credited with. */
    private void start(String parameters) throws Exception {
        pool = new TestPool(3, """
                plugins:
                  - {type: precise-prefix-cache-producer, name: index, parameters: {%s}}
                  - {type: prefix-cache-scorer, parameters: {prefixMatchInfoProducerName: index, preventPinning: false}}
                  - {type: spy-picker}
                """.formatted(parameters));
        producer = pool.policy.ofKind(PrecisePrefixCacheProducer.class).get(0).plugin();
    }

    private void allPublish() {
        IntStream.range(0, 3).forEach(rank -> publish(rank, new KvEvent.Cleared()));
    }

    private void publish(int rank, KvEvent... events) {
        producer.apply(pool.rank(rank), "", List.of(events));
    }

    private static KvEvent stored(int blocks, String medium) {
        return new KvEvent.Stored(
                hashes(0, blocks),
                null,
                Arrays.copyOf(TOKENS, blocks * 16),
                16,
                null,
                null,
                null,
                List.of(),
                new Place(medium, null, null),
                null,
                null);
    }

    private static long[] hashes(int from, int to) {
        return LongStream.range(from + 1, to + 1).toArray();
    }

    private static Request ids() {
        var prompt = new Prompt.Builder();
        IntStream.of(TOKENS).forEach(prompt::tokenId);
        return new Request("model", "", prompt.build(), true);
    }

    /** A text of 2,048 tokens of which only the first half has been tokenized. */
    private static Request halfKnownText() {
        Request text = TestPool.request(7, 2048);
        return text.withPrompt(text.prompt().withTokenKeys(TokenKeys.exact(TokenChain.keysOf(TOKENS))));
    }

    @Test
    void eachBlockCountsAtItsBestTier() throws Exception {
        start("");
        publish(0, stored(64, "STORAGE"));
        publish(1, stored(64, "CPU"), stored(32, "GPU"));
        publish(2, stored(64, "GPU"));

        assertThat(pool.totals(ids())).containsExactly(0.25, 0.75, 1);
        assertThat(producer.picks().of(Basis.PRECISE)).isOne();
    }

    @Test
    void lookupBeforeTheLockServesItsOwnRequestAndOnlyUntilItEnds() throws Exception {
        start("");
        allPublish();
        publish(2, stored(64, "GPU"));
        Request request = ids();

        Runnable end = pool.scheduler.lookAhead(request);
        publish(2, new KvEvent.Cleared());

        assertThat(pool.totals(request)).containsExactly(0, 0, 1);
        assertThat(pool.totals(ids())[2]).isZero();
        end.run();
        assertThat(pool.totals(request)[2]).isZero();
    }

    @Test
    void aPeerConfigsOwnWeightsWin() throws Exception {
        start("indexerConfig: {kvCacheBackendConfigs: [{name: gpu, weight: 1}, {name: cpu, weight: 0.75}]}");
        publish(0, stored(64, "STORAGE"));
        publish(1, stored(64, "CPU"));

        assertThat(pool.totals(ids())).containsExactly(0.25, 0.75, 0);
    }

    @Test
    void evictionOverrulesWhatThePickerSent() throws Exception {
        start("");
        allPublish();
        pool.startOn(1, ids()).close();
        publish(1, stored(64, "GPU"), new KvEvent.Removed(hashes(16, 64), Place.UNSPECIFIED));

        assertThat(pool.totals(ids())).containsExactly(0, 0.25, 0);
    }

    @Test
    void guessStandsOnARankThatWasJoinedLateUntilARemovalRefutesIt() throws Exception {
        start("");
        allPublish();
        pool.startOn(0, ids()).close();
        pool.startOn(1, ids()).close();
        pool.startOn(2, ids()).close();
        producer.joinedLate(pool.rank(1));
        producer.joinedLate(pool.rank(2));

        publish(2, stored(64, "GPU"), new KvEvent.Removed(hashes(48, 64), Place.UNSPECIFIED));

        assertThat(pool.totals(ids())).containsExactly(0, 1, 0.75);
        assertThat(producer.picks().of(Basis.PARTIAL_EVENTS)).isZero();
    }

    @Test
    void hybridModelWithoutItsStateIsCreditedOnlyWellPastTheKnownTokens() throws Exception {
        start("");
        allPublish();
        pool.startOn(1, ids()).close();
        pool.startOn(1, halfKnownText()).close();
        var noState = new KvEvent.Stored(
                new long[0], null, TOKENS, 16, null, null, null, List.of(), new Place("GPU", 1, null), "mamba", null);

        publish(1, stored(64, "GPU"), noState);

        assertThat(pool.totals(ids())[1]).isZero();
        assertThat(pool.totals(halfKnownText())[1]).isOne();
    }

    @Test
    void withoutEventsOrTokensTheApproximateIndexAnswersAndThatIsCounted() throws Exception {
        start("");
        pool.startOn(1, ids()).close();
        assertThat(pool.totals(ids())).containsExactly(0, 1, 0);
        assertThat(producer.picks().of(Basis.NO_EVENTS)).isEqualTo(2);

        allPublish();
        pool.startOn(2, TestPool.request(7, 1024)).close();
        assertThat(pool.totals(TestPool.request(7, 1024))).containsExactly(0, 0, 1);
        assertThat(producer.picks().of(Basis.NO_TOKENS)).isEqualTo(2);
    }

    @Test
    void textPastTheKnownTokensIsCreditedOnlyWhileAllBeforeItIsHeld() throws Exception {
        start("");
        allPublish();
        pool.startOn(1, halfKnownText()).close();
        pool.startOn(2, halfKnownText()).close();
        publish(0, stored(64, "GPU"));
        publish(1, stored(64, "GPU"));
        publish(2, stored(32, "GPU"));

        assertThat(pool.totals(halfKnownText())).containsExactly(0.5, 1, 0.25);
    }

    @Test
    void pickIsNotCreditedUnlessSpeculationIsOn() throws Exception {
        start("");
        allPublish();
        pool.startOn(1, ids());

        assertThat(pool.totals(ids())).containsExactly(0, 0, 0);
    }

    @Test
    void unconfirmedPickIsCreditedForTwoSeconds() throws Exception {
        start("speculativeIndexing: true");
        allPublish();
        pool.startOn(1, ids());

        pool.clock.advance(Duration.ofMillis(1999));
        publish(1);
        assertThat(pool.totals(ids())[1]).isOne();
        pool.clock.advance(Duration.ofMillis(1));
        assertThat(pool.totals(ids())[1]).isZero();
    }

    @Test
    void onceEventsConfirmAPickTheyAloneCount() throws Exception {
        start("speculativeIndexing: true");
        allPublish();
        Lease lease = pool.startOn(1, ids());
        publish(1, stored(64, "GPU"));
        lease.onFirstChunk();
        publish(1, new KvEvent.Cleared());

        assertThat(pool.totals(ids())).containsExactly(0, 0, 0);
    }

    @Test
    void speculationKeepsToTheSalt() throws Exception {
        start("speculativeIndexing: true");
        allPublish();
        pool.startOn(1, ids());

        assertThat(pool.totals(new Request("model", "other", ids().prompt(), true)))
                .containsExactly(0, 0, 0);
    }

    @Test
    void shippedPolicyFollowsEventsThatItNeverCaused() throws Exception {
        pool = new TestPool(3, ConfigLoader.shippedText("precise.yaml"));
        producer = pool.policy.ofKind(PrecisePrefixCacheProducer.class).get(0).plugin();
        allPublish();
        publish(2, stored(64, "GPU"));

        assertThat(pool.serve(ids())).isEqualTo(2);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "{type: precise-prefix-cache-scorer, parameters: {tokenProcessorConfig: {blockSize: 64, hashSeed: '42'}}}",
                "{type: prefix-cache-scorer, parameters: {mode: cache_tracking, indexerConfig: {tokenProcessorConfig: {blockSize: 5}}}}",
                "{type: precise-prefix-cache-scorer}, {type: tokenizer, parameters: {modelName: m}}"
            })
    void olderScorersGetAnIndexThatEnginesConnectTo(String plugins) throws Exception {
        pool = new TestPool(3, "plugins: [" + plugins + ", {type: spy-picker}]");
        producer = pool.policy.ofKind(PrecisePrefixCacheProducer.class).get(0).plugin();
        publish(2, stored(32, "GPU"));

        assertThat(pool.totals(ids())).containsExactly(0, 0, 0.5);
        assertThat(producer.subscription()).isEqualTo(new Subscription(5557, 0, "tcp://*:5557", "kv@", true, true));
        assertThat(producer.tokens().renderService()).isNull();
    }

    @Test
    void todaysParametersSayWhereEventsAndTokensAre() throws Exception {
        pool = new TestPool(1, """
                plugins:
                  - {type: token-producer, name: t, parameters: {modelName: base, vllm: {url: "http://render:8000/", timeout: 1s}}}
                  - type: precise-prefix-cache-producer
                    parameters: {kvEventsConfig: {podDiscoveryConfig: {socketPort: 5556, replaySocketPort: 5559}}}
                  - {type: precise-prefix-cache-scorer}
                """);
        producer = pool.policy.ofKind(PrecisePrefixCacheProducer.class).get(0).plugin();

        assertThat(producer.subscription()).isEqualTo(new Subscription(5556, 5559, null, "kv@"));
        assertThat(producer.tokens().renderService()).isEqualTo("http://render:8000");
        assertThat(producer.tokens().timeout(false)).hasSeconds(1);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "kvEventsConfig: {discoverPods: false} | no event could arrive",
                "kvEventsConfig: {zmqEndpoint: '5557'} | zmqEndpoint must be such as",
                "speculativeTTL: soon | expected a duration",
                "indexerConfig: {kvCacheBackendConfigs: [{name: cpu, weight: 2}]} | weight must be between 0 and 1"
            })
    void badParametersAreNamed(String parameters, String message) {
        assertThatThrownBy(() -> start(parameters)).hasMessageContaining(message);
    }
}
