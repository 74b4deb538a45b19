package io.epp.sim.pod;

import static io.epp.sim.pod.PodClient.COMPLETIONS;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import io.epp.datastore.Address;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.engine.EngineStats;
import io.epp.sim.events.EventSettings;
import java.io.IOException;
import java.net.Socket;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SimulatedPodTest {
    private static final String PROMPT = "{'prompt':'" + "word".repeat(100) + "'}";
    private static final String LABELS = "{engine=\"1\",model_name=\"simulated-model\"} ";

    @Test
    void eachRankHasItsOwnPortAndCache() throws Exception {
        var pod = SimulatedPod.start(fast().ranks(2).build());
        try (pod) {
            for (int rank : new int[] {0, 1, 1}) {
                Address address = pod.addresses().get(rank);
                var response = new PodClient(address).post(COMPLETIONS, PROMPT);
                assertThat(response.headers().firstValue(SimulatedPod.ENDPOINT_HEADER))
                        .hasValue(address.toString());
            }
        }

        assertThat(pod.stats()).map(EngineStats::cachedTokens).containsExactly(0L, 64L);
    }

    @Test
    void metricsPageIsFullSizeAndLive() throws Exception {
        try (var pod = SimulatedPod.start(fast().ranks(2).build())) {
            var client = new PodClient(pod.addresses().get(1));
            assertThat(client.get("/metrics").body()).contains("vllm:prompt_tokens_total" + LABELS + "0.0\n");

            client.post(COMPLETIONS, PROMPT);
            client.post(COMPLETIONS, PROMPT);
            String page = client.get("/metrics").body();

            assertThat(page).hasSizeBetween(38_000, 50_000).contains("block_size=\"64\"", "num_gpu_blocks=\"6562\"");
            assertThat(page.lines())
                    .doesNotHaveDuplicates()
                    .allMatch(line -> line.matches("# (HELP|TYPE) vllm:\\w+ .+|vllm:\\w+\\{.+} [\\d.E-]+"))
                    .contains(
                            "vllm:prompt_tokens_total" + LABELS + "200.0",
                            "vllm:prefix_cache_hits_total" + LABELS + "64.0",
                            "vllm:generation_tokens_total" + LABELS + "32.0",
                            "vllm:inter_token_latency_seconds_count" + LABELS + "30.0",
                            "vllm:request_prompt_tokens_bucket{engine=\"1\",le=\"50.0\",model_name=\"simulated-model\"} 0.0",
                            "vllm:request_prompt_tokens_bucket{engine=\"1\",le=\"100.0\",model_name=\"simulated-model\"} 2.0");
        }
    }

    @ParameterizedTest
    @CsvSource({"NEW,true,false", "OLD,false,true", "BOTH,true,true", "NONE,false,false"})
    void kvUsageIsExportedUnderTheChosenNames(KvUsageName name, boolean hasNew, boolean hasOld) throws Exception {
        try (var pod = SimulatedPod.start(fast().kvUsageName(name).build())) {
            String page = new PodClient(pod.addresses().get(0)).get("/metrics").body();

            assertThat(page.contains("vllm:kv_cache_usage_perc")).isEqualTo(hasNew);
            assertThat(page.contains("vllm:gpu_cache_usage_perc")).isEqualTo(hasOld);
        }
    }

    @Test
    void disconnectAbortsTheRequestAndFreesItsMemory() throws Exception {
        var neverFinishing = new EngineModel(1e6, 0, 0, 0, 1 << 24, 0, 1 << 24, 8192, 256);
        try (var pod = SimulatedPod.start(
                PodSettings.builder().ranks(2).engineModel(neverFinishing).build())) {
            var client = new PodClient(pod.addresses().get(1));
            String body = "{\"prompt\":\"a\",\"max_tokens\":9999999}";
            try (var socket = post(client.address(), body.length(), body)) {
                eventually(() -> assertThat(client.get("/metrics").body())
                        .contains("vllm:num_requests_running" + LABELS + "1.0")
                        .doesNotContain("vllm:kv_cache_usage_perc" + LABELS + "0.0\n"));
            }

            eventually(() -> assertThat(pod.stats().get(1).aborted()).isEqualTo(1));
            assertThat(pod.stats().get(1).kvUsage()).isZero();
            assertThat(client.post(COMPLETIONS, PROMPT).statusCode()).isEqualTo(200);
        }
    }

    @Test
    void onlyKvUsageMovesDuringALongPrefill() throws Exception {
        var blockByBlock = new EngineModel(5e6, 0, 0, 0, 1 << 22, 0, 1 << 22, 64, 1);
        try (var pod = SimulatedPod.start(
                PodSettings.builder().ranks(2).engineModel(blockByBlock).build())) {
            var client = new PodClient(pod.addresses().get(1));
            try (var unused = client.lines(COMPLETIONS, "{'stream':true,'prompt':'" + "word".repeat(1 << 20) + "'}")) {
                eventually(() -> assertThat(kvUsage(client)).isPositive());
                double earlier = kvUsage(client);

                eventually(() -> assertThat(kvUsage(client)).isGreaterThan(earlier));
                assertThat(client.get("/metrics").body().lines())
                        .contains(
                                "vllm:prompt_tokens_total" + LABELS + "0.0",
                                "vllm:generation_tokens_total" + LABELS + "0.0",
                                "vllm:iteration_tokens_total_count" + LABELS + "0.0");
            }
        }
    }

    @Test
    void streamIntervalGroupsTheTokensAfterTheFirst() throws Exception {
        try (var pod = SimulatedPod.start(fast().streamInterval(10).build())) {
            var response = new PodClient(pod.addresses().get(0)).post(COMPLETIONS, "{'prompt':'a','stream':true}");

            assertThat(response.body().lines().filter(line -> line.startsWith("data: {")))
                    .map(line -> PodClient.json(line.substring(6))
                                    .at("/choices/0/text")
                                    .stringValue()
                                    .length()
                            / 4)
                    .containsExactly(1, 10, 5);
        }
    }

    @Test
    void bodyPastTheLimitIsRefused() throws Exception {
        try (var pod = SimulatedPod.start(fast().build());
                var socket = post(pod.addresses().get(0), (64 << 20) + 1, "")) {
            assertThat(new String(socket.getInputStream().readNBytes(12), UTF_8))
                    .isEqualTo("HTTP/1.1 413");
        }
    }

    @Test
    void portInUseIsNamed() throws Exception {
        try (var pod = SimulatedPod.start(fast().build())) {
            Address taken = pod.addresses().get(0);

            assertThatIOException()
                    .isThrownBy(() ->
                            SimulatedPod.start(fast().firstPort(taken.port()).build()))
                    .withMessageStartingWith("cannot listen on " + taken);
        }
    }

    @Test
    void impossibleSettingsAreRefused() {
        for (PodSettings.Builder settings : List.of(
                fast().ranks(0),
                fast().ranks(2).firstPort(65535),
                fast().speed(Double.NaN),
                fast().streamInterval(0),
                fast().modelNames(List.of()),
                fast().adapters(List.of(PodSettings.DEFAULT_MODEL_NAME)),
                fast().ranks(2).events(EventSettings.bind(65535)),
                fast().events(EventSettings.bind(0).withReplay(-1)),
                fast().bindAddress("localhost"))) {
            assertThatIllegalArgumentException().isThrownBy(settings::build);
        }
    }

    private static double kvUsage(PodClient client) throws Exception {
        String prefix = "vllm:kv_cache_usage_perc" + LABELS;
        return client.get("/metrics")
                .body()
                .lines()
                .filter(line -> line.startsWith(prefix))
                .mapToDouble(line -> Double.parseDouble(line.substring(prefix.length())))
                .sum();
    }

    private static PodSettings.Builder fast() {
        return PodSettings.builder().speed(1000);
    }

    private static Socket post(Address address, int contentLength, String body) throws IOException {
        var socket = new Socket(address.ip(), address.port());
        String request = "POST /v1/completions HTTP/1.1\r\ncontent-length: " + contentLength + "\r\n\r\n" + body;
        socket.getOutputStream().write(request.getBytes(UTF_8));
        return socket;
    }
}
