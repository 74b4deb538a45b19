package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.chat;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import io.epp.server.checks.Check;
import io.epp.server.support.Closer;
import io.epp.testing.CapturedLog;
import java.time.Duration;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Learnt speeds, predictions and targets, as the operator sees them. */
class LatencyTargetsTest {
    private static final String EVENT = "data: {\"choices\":[{\"delta\":{\"content\":\"a\"}}]}\n\n";

    private final Closer closer = new Closer();
    private TestPicker picker;
    private int prompts;

    @AfterEach
    void stop() {
        closer.close();
    }

    /** Streams eleven tokens, with no usage. Rank 0 is that many times slower than the others. */
    private void answer(int slowdown, String... headers) throws Exception {
        String body = chat(++prompts + " word".repeat(4000)).replaceFirst("\\{", "{\"stream\":true,");
        GatewayStream stream = picker.open().headers(CHAT, headers).body(body, true);
        int factor = picker.rankOf(stream.destination()) == 0 ? slowdown : 1;
        stream.returnedBody();
        stream.responseHeaders(200, "text/event-stream").reply();
        picker.clock.advance(Duration.ofMillis(200L * factor));
        stream.responseBody(EVENT, false).reply();
        picker.clock.advance(Duration.ofMillis(100L * factor));
        stream.responseBody(EVENT.repeat(10) + "data: [DONE]\n\n", true).finish();
    }

    private JsonNode debug(String route) throws Exception {
        return JsonMapper.shared()
                .readTree(new HttpCaller(picker.server.metricsPort())
                        .get("/debug/" + route)
                        .body());
    }

    @ParameterizedTest
    @CsvSource({"1, 0", "2, 1"})
    void speedsAreShownAndOnlyASlowEngineIsNamed(int slowdown, int warnings) throws Exception {
        picker = closer.own(new TestPicker(3));
        for (int i = 0; i < 90; i++) {
            answer(slowdown);
            picker.server.watchdog().round();
        }

        assertThat(debug("endpoints").at("/endpoints/0/tokenGapSeconds").asDouble())
                .isCloseTo(0.01 * slowdown, within(1e-6));
        assertThat(picker.samples("epp_endpoint_token_gap_seconds")).hasSize(3);
        assertThat(picker.samples("epp_endpoint_prefill_tokens_per_second"))
                .hasSize(3)
                .allMatch(speed -> speed > 10_000 && speed < 40_000);
        assertThat(picker.server.watchdog().findings())
                .filteredOn(finding -> finding.check() == Check.SLOW_ENGINE)
                .hasSize(warnings)
                .allMatch(finding -> finding.subject().contains(picker.address(0)));
    }

    @Test
    void decisionShowsTargetsAndTimesAndAHeaderOutranksTheFlag() throws Exception {
        picker = closer.own(new TestPicker(2, "--slo-tpot=50ms", "--slo-ttft=2s"));
        for (int i = 0; i < 20; i++) {
            answer(1);
        }
        answer(1, "x-slo-tpot-ms", "5");

        JsonNode decision = debug("decisions").at("/decisions/0");
        assertThat(decision.get("targets")).hasToString("{\"ttftSeconds\":2.0,\"tpotSeconds\":0.005}");
        assertThat(decision.at("/outcome/actual")).hasToString("{\"ttftSeconds\":0.2,\"tpotSeconds\":0.01}");
        assertThat(decision.at("/predicted/ttftSeconds").asDouble()).isCloseTo(0.2, within(0.02));
        assertThat(decision.at("/profiles/0/candidates/0/scores").findValuesAsString("scorer"))
                .contains("slack-scorer");
        assertThat(picker.sum("epp_prediction_error_ratio_count", "tpot")).isEqualTo(21);
        assertThat(picker.sum("llm_d_epp_request_slo_violation_total", "tpot")).isOne();
        assertThat(picker.samples("llm_d_epp_request_slo_violation_total", "ttft"))
                .containsExactly(0.0);
        assertThat(picker.samples("llm_d_epp_request_predicted_ttft_seconds_count"))
                .isEmpty();
    }

    @Test
    void llmDsProducerExportsItsSeries() throws Exception {
        picker = closer.own(
                new TestPicker(1, TestPicker.config("{type: predicted-latency-producer}, {type: latency-scorer}")));

        answer(1);

        assertThat(picker.sum("llm_d_epp_request_predicted_ttft_seconds_count", "predicted-latency-producer"))
                .isOne();
    }

    @Test
    void flagsThatAConfigWouldIgnoreSaySo() throws Exception {
        var log = closer.own(new CapturedLog());
        picker = closer.own(new TestPicker(1, "--slo-tpot=50ms", TestPicker.THREE_SCORERS));

        assertThat(log.warnings()).anyMatch(line -> line.contains("--slo-tpot have no effect"));
        assertThatThrownBy(() -> TestPicker.start(
                        picker.clock, "--endpoints=127.0.0.1:1", "--session-gate", TestPicker.THREE_SCORERS))
                .hasMessageContaining("add \"- type: session-gate\"");
    }
}
