package io.epp.server;

import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.server.GatewayStream.completion;
import static io.epp.server.MockEngine.page;
import static io.epp.server.TestPicker.THREE_SCORERS;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.CapturedLog;
import java.time.Duration;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Scraped signals that are renamed, missing, split or stale must neither mislead nor go unnoticed. */
class SignalsTest {
    @Test
    void f8BothKvNamesAreReadAndAMissingOneIsNeverTakenAsIdle() throws Exception {
        List<MockEngine> engines = TestPicker.engines(3);
        engines.get(0).metrics = page(0, "vllm:gpu_cache_usage_perc 0.25");
        engines.get(1).metrics = page(0, "vllm:kv_cache_usage_perc 0.75");
        engines.get(2).metrics = page(0, "");
        try (var log = new CapturedLog();
                var picker = new TestPicker(engines, THREE_SCORERS)) {
            eventually(() -> assertThat(picker.sum("epp_scrapes_total", "ok")).isGreaterThan(15));
            picker.awaitScrapes();

            for (int i = 0; i < 10; i++) {
                assertThat(picker.serve(COMPLETIONS, completion("a"))).isZero();
            }
            assertThat(picker.samples("epp_endpoint_kv_cache_utilization")).containsExactlyInAnyOrder(0.25, 0.75);
            assertThat(picker.samples("inference_pool_average_kv_cache_utilization"))
                    .containsExactly(0.5);
            assertThat(picker.samples("epp_endpoint_signal", "absent")).hasSize(1);
            assertThat(picker.sum("epp_endpoint_signal", picker.address(2), "kv_usage", "absent"))
                    .isOne();
            assertThat(picker.sum("epp_signal_endpoints", "kv_usage", "fresh")).isEqualTo(2);
            assertThat(log.warnings())
                    .singleElement()
                    .asString()
                    .contains(picker.address(2), "vllm:kv_cache_usage_perc", "vllm:gpu_cache_usage_perc");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void f9EveryEngineSeriesOfAPortCounts(boolean idleFirst) throws Exception {
        String idle = "vllm:num_requests_waiting{engine=\"0\"} 0\n";
        String busy = "vllm:num_requests_waiting{engine=\"1\"} 50\n";
        List<MockEngine> engines = TestPicker.engines(2);
        engines.get(0).metrics = idleFirst ? idle + busy : busy + idle;
        engines.get(1).metrics = page(10, "");
        try (var picker = new TestPicker(engines, THREE_SCORERS)) {
            picker.awaitScrapes();

            assertThat(picker.sum("inference_pool_per_pod_queue_size", "model_server_pod=\"" + picker.address(0)))
                    .isEqualTo(50);
            for (int i = 0; i < 10; i++) {
                assertThat(picker.serve(COMPLETIONS, completion("a"))).isOne();
            }
        }
    }

    @Test
    void f10RequestsFlowWhileMetricsHangAndTheStalenessShows() throws Exception {
        try (var log = new CapturedLog();
                var picker = new TestPicker(1, THREE_SCORERS)) {
            picker.awaitScrapes();
            picker.engines.get(0).metrics = null;

            eventually(() -> {
                picker.clock.advance(Duration.ofSeconds(3));
                assertThat(picker.sum("epp_scrapes_total", "timeout")).isPositive();
                assertThat(log.warnings()).isNotEmpty();
            });

            assertThat(picker.serve(COMPLETIONS, completion("a"))).isZero();
            assertThat(picker.sum("epp_endpoint_signal", "stale")).isEqualTo(3);
            assertThat(picker.samples("inference_pool_average_queue_size")).isEmpty();
            assertThat(log.warnings()).singleElement().asString().contains(picker.address(0), "stale");
        }
    }

    @Test
    void flagNamesAMetricThatIsNotBuiltIn() throws Exception {
        List<MockEngine> engines = TestPicker.engines(1);
        engines.get(0).metrics = page(0, "my_cache{kind=\"used\"} 0.5\nmy_cache{kind=\"free\"} 0.9");
        try (var picker = new TestPicker(
                engines, "--kv-cache-usage-percentage-metric=my_cache{kind=used}", "--lora-info-metric=")) {
            picker.awaitScrapes();

            assertThat(picker.samples("epp_endpoint_kv_cache_utilization")).containsExactly(0.5);
        }
    }

    @Test
    void configSaysWhereThePageIsAndWhatItsNamesAreUnlessAFlagDoes() throws Exception {
        String config = TestPicker.config("""
                {type: metrics-data-source, parameters: {scheme: http, path: /stats, insecureSkipVerify: true, interval: 20ms}},
                {type: core-metrics-extractor, parameters: {defaultEngine: mine, engineConfigs: [
                  {name: mine, queuedRequestsSpec: my_queue, loraSpec: ""}]}}""");
        for (String flag : List.of("--model-server-metrics-path=", "--model-server-metrics-path=/metrics")) {
            List<MockEngine> engines = TestPicker.engines(1);
            engines.get(0).answer = exchange -> MockEngine.send(exchange, page(1, "my_queue 7"));
            try (var picker = new TestPicker(engines, config, flag)) {
                picker.awaitScrapes();

                assertThat(picker.samples("llm_d_epp_per_endpoint_queue_size"))
                        .containsExactly(flag.endsWith("=") ? 7.0 : 0.0);
                assertThat(picker.samples("epp_scrape_interval_seconds")).containsExactly(0.02);
            }
        }
    }
}
