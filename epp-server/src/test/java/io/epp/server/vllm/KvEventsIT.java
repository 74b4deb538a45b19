package io.epp.server.vllm;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;

/** The precise index follows what the picker cannot guess: others' requests, evictions and restarts. */
@Order(6)
class KvEventsIT {
    private static final int PROMPT_WORDS = 400;

    private Engine engine;

    @AutoClose
    private Picker picker;

    @BeforeEach
    void start() throws Exception {
        engine = Setup.PLAIN.engines().get(0);
        picker = Picker.of(Setup.PLAIN.engines(), Picker.Index.PRECISE);
    }

    @Test
    void evictedBlocksAreNotPredicted() throws Exception {
        String evicted = cacheBehindThePickersBack(PROMPT_WORDS);
        assertFoundOnTheEngine(evicted);
        for (int i = 0; i < 5; i++) {
            cacheBehindThePickersBack(1800);
        }
        String kept = cacheBehindThePickersBack(PROMPT_WORDS);

        assertThat(picker.events("removed_events")).isPositive();
        assertFoundNowhere(evicted);
        assertFoundOnTheEngine(kept);
    }

    @Test
    void aClearedCacheIsNotPredicted() throws Exception {
        String prompt = cacheBehindThePickersBack(PROMPT_WORDS);
        assertFoundOnTheEngine(prompt);

        engine.clearCache();
        // vLLM publishes events only after a step, so an idle engine needs a request. This one fills no block.
        engine.client.ask(Api.CHAT, Api.CHAT.request(List.of("Hello"), 1)).succeeded();

        awaitNoBlocks();
        assertFoundNowhere(prompt);
    }

    @Test
    void aRestartedEngineIsForgottenAndLearnedAgain() throws Exception {
        String lost = cacheBehindThePickersBack(PROMPT_WORDS);
        assertFoundOnTheEngine(lost);
        long replays = picker.events("replays_ok");

        engine.restart();

        eventually(() -> assertThat(picker.events("replays_ok")).isGreaterThan(replays));
        awaitNoBlocks();
        assertFoundOnTheEngine(cacheBehindThePickersBack(PROMPT_WORDS));
        assertFoundNowhere(lost);
    }

    @Test
    void aRestartedPickerLearnsTheCacheFromTheReplay() throws Exception {
        String prompt = cacheBehindThePickersBack(PROMPT_WORDS);

        picker.close();
        picker = Picker.of(Setup.PLAIN.engines(), Picker.Index.PRECISE);

        assertFoundOnTheEngine(prompt);
    }

    private String cacheBehindThePickersBack(int words) throws Exception {
        String prompt = Words.next(words);
        picker.awaitingEvents(() -> engine.client
                .ask(Api.CHAT, Api.CHAT.request(List.of(prompt), 1))
                .succeeded());
        return prompt;
    }

    private void assertFoundOnTheEngine(String prompt) throws Exception {
        Picker.Turn turn = followUp(prompt);
        assertThat(turn.endpoint()).isEqualTo(engine.name);
        assertThat(turn.answer().cachedTokens()).isGreaterThan(PROMPT_WORDS - Setup.BLOCK_TOKENS);
        turn.assertPredictedWithinABlock();
    }

    private void assertFoundNowhere(String prompt) throws Exception {
        Picker.Turn turn = followUp(prompt);
        assertThat(turn.answer().cachedTokens()).isZero();
        turn.assertPredictedWithinABlock();
    }

    private Picker.Turn followUp(String prompt) throws Exception {
        return picker.send(Api.CHAT, Api.CHAT.request(List.of(prompt, Words.next(8), Words.next(40)), 1));
    }

    private void awaitNoBlocks() throws Exception {
        eventually(() -> assertThat(picker.endpoints())
                .filteredOn(endpoint -> endpoint.get("name").asString().equals(engine.name))
                .extracting(endpoint -> endpoint.at("/cachedBlocks/gpu").asInt())
                .containsExactly(0));
    }
}
