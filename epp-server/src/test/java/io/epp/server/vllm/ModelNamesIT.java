package io.epp.server.vllm;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** An alias shares the model's cache, and an adapter does not. */
@Order(3)
class ModelNamesIT {
    @ParameterizedTest
    @EnumSource
    void anAliasIsCreditedWithTheModelsCacheAndANewAdapterIsNot(Picker.Index index) throws Exception {
        List<Engine> engines = Setup.RENDERING.engines();
        try (Picker picker = Picker.of(engines, index)) {
            picker.awaitModels();
            String prompt = Words.next(300);
            Picker.Turn base = send(picker, Setup.MODEL, prompt);
            assertHit(send(picker, Setup.ALIAS, prompt), base);
            String adapter = "loaded-" + index;
            for (Engine engine : engines) {
                engine.loadAdapter(adapter);
            }

            Picker.Turn first = send(picker, adapter, prompt);

            assertThat(first.answer().cachedTokens()).isZero();
            assertThat(first.predictedTokens())
                    .as("predicted for a new adapter")
                    .isZero();
            assertHit(send(picker, adapter, prompt), first);
        }
    }

    private static Picker.Turn send(Picker picker, String model, String prefix) throws Exception {
        return picker.send(
                Api.COMPLETIONS,
                Api.COMPLETIONS.request(List.of(prefix, Words.next(40)), 1).put("model", model));
    }

    private static void assertHit(Picker.Turn turn, Picker.Turn earlier) {
        assertThat(turn.endpoint()).isEqualTo(earlier.endpoint());
        assertThat(turn.answer().cachedTokens()).isGreaterThan(256);
        assertThat(turn.predictedTokens()).as("predicted").isGreaterThan(200);
    }
}
