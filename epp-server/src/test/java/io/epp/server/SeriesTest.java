package io.epp.server;

import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.RealParts;
import java.nio.file.Files;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;

/** What the picker exports to Prometheus. */
class SeriesTest {
    /** A streamed answer of 11 tokens: the first after 1 s, the rest 2 s later. */
    private static void stream(TestPicker picker, String model, String tenant) throws Exception {
        GatewayStream stream = picker.open()
                .headers(COMPLETIONS, "x-gateway-inference-fairness-id", tenant)
                .body("{\"model\":\"" + model + "\",\"stream\":true,\"prompt\":\"a\"}", true);
        stream.destination();
        stream.returnedBody();
        stream.responseHeaders(200, "text/event-stream").reply();
        picker.clock.advance(Duration.ofSeconds(1));
        stream.responseBody("data: {}\n\n", false).reply();
        picker.clock.advance(Duration.ofSeconds(2));
        stream.responseBody("data: {\"usage\":{\"prompt_tokens\":32770,\"completion_tokens\":11}}\n\n", true)
                .finish();
    }

    @Test
    void oldNamesSumTheNewOverTheLabelsThatTheyLack() throws Exception {
        try (var picker = new TestPicker(1)) {
            stream(picker, "m", "a");
            stream(picker, "m", "b");

            assertThat(picker.metricsPage().lines())
                    .contains(
                            "llm_d_epp_request_total{fairness_id=\"a\",model_name=\"m\",priority=\"0\",target_model_name=\"m\"} 1.0",
                            "inference_objective_request_total{model_name=\"m\",priority=\"0\",target_model_name=\"m\"} 2.0",
                            "inference_model_running_requests{model_name=\"m\"} 0.0",
                            "inference_objective_input_tokens_bucket{model_name=\"m\",target_model_name=\"m\",le=\"16384.0\"} 0",
                            "inference_objective_input_tokens_bucket{model_name=\"m\",target_model_name=\"m\",le=\"32778.0\"} 2",
                            "inference_pool_ready_pods{name=\"default\"} 1.0");
            assertThat(picker.samples("inference_objective_request_duration_seconds_sum"))
                    .containsExactly(6.0);
            assertThat(picker.samples("llm_d_epp_request_ttft_seconds_sum", "streaming=\"true\""))
                    .containsExactly(1.0, 1.0);
            assertThat(picker.samples("llm_d_epp_request_streaming_tpot_seconds_sum"))
                    .containsExactly(0.2, 0.2);
            assertThat(picker.sum("inference_extension_scheduler_attempts_total", "pod_name=\"" + picker.address(0)))
                    .isEqualTo(2);
        }
    }

    @Test
    void enginesErrorIsCounted() throws Exception {
        try (var picker = new TestPicker(1)) {
            picker.open()
                    .get("/v1/models")
                    .responseHeaders(500, "")
                    .responseBody("down", true)
                    .finish();

            assertThat(picker.sum("llm_d_epp_request_error_total", "ModelServerError"))
                    .isOne();
            assertThat(picker.samples("llm_d_epp_request_ttft_seconds_count")).isEmpty();
        }
    }

    @Test
    void clientChosenLabelsAreCappedAndStayText() throws Exception {
        try (var picker = new TestPicker(1, "--max-label-values=2")) {
            stream(picker, "a\\\"} 9\\nfake_total 1", "t");
            for (int i = 0; i < 5; i++) {
                stream(picker, "m", "tenant" + i);
                stream(picker, "model" + i, "t");
            }

            assertThat(picker.samples("llm_d_epp_request_total")).containsExactlyInAnyOrder(1.0, 1.0, 4.0, 5.0);
            assertThat(picker.sum("llm_d_epp_request_total", "fairness_id=\"other\",model_name=\"m\""))
                    .isEqualTo(4);
            assertThat(picker.samples("fake_total")).isEmpty();
            assertThat(picker.metricsPage()).contains("model_name=\"a\\\"} 9\\nfake_total 1\"");
        }
    }

    @Test
    void listedModelHasItsSeriesBeforeAnyAnswer() throws Exception {
        try (var picker = new TestPicker(1)) {
            picker.engines.get(0).models = exchange -> MockEngine.send(exchange, "{\"data\":[{\"id\":\"listed\"}]}");

            eventually(() -> {
                picker.clock.advance(Duration.ofSeconds(30));
                for (String model : List.of("listed", "made-up")) {
                    GatewayStream stream = picker.post(COMPLETIONS, "{\"model\":\"" + model + "\"}");
                    stream.destination();
                    stream.finish();
                }
                assertThat(picker.metricsPage())
                        .contains("model_name=\"listed\"")
                        .doesNotContain("made-up");
            });
        }
    }

    @Test
    void manualListsEveryCurrentSeries() throws Exception {
        try (var picker = new TestPicker(1)) {
            picker.awaitScrapes();
            stream(picker, "m", "t");
            String manual = Files.readString(RealParts.repository().resolve("docs/reference/metrics.md"));

            assertThat(picker.seriesNames()).hasSizeGreaterThan(30).allMatch(name -> manual.contains("`" + name + "`"));
        }
    }
}
