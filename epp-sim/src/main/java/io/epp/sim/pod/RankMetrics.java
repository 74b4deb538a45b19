package io.epp.sim.pod;

import io.epp.scheduling.api.Prompt;
import io.epp.sim.engine.EngineStats;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.DoubleSupplier;
import java.util.function.LongSupplier;

/** The series of a vLLM V1 engine, for one rank. Durations are in simulated time. */
final class RankMetrics {
    private static final double[] TOKENS = {1, 2, 5, 10, 20, 50, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 2e4, 5e4, 1e5};
    private static final double[] STEP_TOKENS = {1, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384};
    private static final double[] FIRST_TOKEN_SECONDS = {
        0.001, 0.005, 0.01, 0.02, 0.04, 0.06, 0.08, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80, 160, 640, 2560
    };
    private static final double[] TOKEN_SECONDS = {
        0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 20, 40, 80
    };
    private static final double[] REQUEST_SECONDS = {
        0.3, 0.5, 0.8, 1, 1.5, 2, 2.5, 5, 10, 15, 20, 30, 40, 50, 60, 120, 240, 480, 960, 1920, 7680
    };

    private final Histogram promptTokens = new Histogram(TOKENS);
    private final Histogram computedPromptTokens = new Histogram(TOKENS);
    private final Histogram outputTokens = new Histogram(TOKENS);
    private final Histogram outputLimit = new Histogram(TOKENS);
    private final Histogram samples = new Histogram(1, 2, 5, 10, 20);
    private final Histogram stepTokens = new Histogram(STEP_TOKENS);
    private final Histogram firstToken = new Histogram(FIRST_TOKEN_SECONDS);
    private final Histogram tokenGap = new Histogram(TOKEN_SECONDS);
    private final Histogram meanTokenGap = new Histogram(TOKEN_SECONDS);
    private final Histogram queueTime = new Histogram(REQUEST_SECONDS);
    private final Histogram prefillTime = new Histogram(REQUEST_SECONDS);
    private final Histogram decodeTime = new Histogram(REQUEST_SECONDS);
    private final Histogram runningTime = new Histogram(REQUEST_SECONDS);
    private final Histogram totalTime = new Histogram(REQUEST_SECONDS);

    private final MetricsPage page;
    private final Map<String, String> labels;
    private EngineStats stats = new EngineStats(0, 0, 0, 0, 0, 0, 0, 0, 0);
    private double kvUsage;
    private boolean asleep;
    private int uncountedStepTokens;
    private long prefilledTokens;
    private long stoppedByThemselves;

    RankMetrics(int rank, PodSettings settings, MetricsPage page) {
        this.page = page;
        labels = Map.of(
                "engine",
                Integer.toString(rank),
                "model_name",
                settings.modelNames().get(0));
        gauge("num_requests_running", "Requests that hold KV memory and take part in steps.", () -> stats.running());
        gauge(
                "num_requests_waiting",
                "Requests queued for their first step or after a preemption.",
                () -> stats.waiting());
        declareStates();
        declareCache(settings.kvUsageName());
        declareCounters();
        declareSizes();
        declareTimes();
        int blocks = settings.engineModel().kvBlocks();
        page.gauge(
                "vllm:cache_config_info",
                "The layout of the KV memory, in the labels.",
                Map.of(
                        "engine", Integer.toString(rank),
                        "block_size", Integer.toString(Prompt.BLOCK_TOKENS),
                        // vLLM sums the blocks over the engines behind a port, but not the tokens.
                        "num_gpu_blocks", Long.toString((long) blocks * settings.ranksPerPort()),
                        "kv_cache_size_tokens", Integer.toString(blocks * Prompt.BLOCK_TOKENS),
                        "num_gpu_blocks_override", "None",
                        "num_cpu_blocks", "None",
                        "cache_dtype", "auto",
                        "enable_prefix_caching", "True",
                        "sliding_window", "None"),
                () -> 1);
        if (settings.engineModel().cpuTokens() > 0) {
            declareOffloadTier(settings.engineModel().cpuTokens() / Prompt.BLOCK_TOKENS);
        }
    }

    /** As in vLLM, steps that yield no token are counted with the next one that does. */
    void onStep(int tokens, boolean yieldedTokens) {
        uncountedStepTokens += tokens;
        if (yieldedTokens) {
            stepTokens.observe(uncountedStepTokens);
            uncountedStepTokens = 0;
        }
    }

    void onAdmitted(int uncachedTokens, long queueNanos) {
        computedPromptTokens.observe(uncachedTokens);
        queueTime.observe(seconds(queueNanos));
    }

    /** As in vLLM, a prompt is counted only now, so the counter stands still through a long prefill. */
    void onFirstToken(int prompt, long queueNanos, long prefillNanos) {
        prefilledTokens += prompt;
        prefillTime.observe(seconds(prefillNanos));
        firstToken.observe(seconds(queueNanos + prefillNanos));
    }

    void onNextToken(long gapNanos) {
        tokenGap.observe(seconds(gapNanos));
    }

    void onFinished(int prompt, OutputPlan plan, long queueNanos, long prefillNanos, long decodeNanos) {
        stoppedByThemselves += plan.stopsByItself() ? 1 : 0;
        promptTokens.observe(prompt);
        outputTokens.observe(plan.tokens());
        outputLimit.observe(plan.limit());
        samples.observe(1);
        meanTokenGap.observe(seconds(decodeNanos) / Math.max(1, plan.tokens() - 1));
        decodeTime.observe(seconds(decodeNanos));
        runningTime.observe(seconds(prefillNanos + decodeNanos));
        totalTime.observe(seconds(queueNanos + prefillNanos + decodeNanos));
    }

    /** Sets what the page will show next. */
    void update(EngineStats current, double filledKvUsage, boolean isAsleep) {
        stats = current;
        kvUsage = filledKvUsage;
        asleep = isAsleep;
    }

    /** The tier takes blocks as they are evicted, like vLLM's SimpleCPUOffloadConnector in its lazy mode. */
    private void declareOffloadTier(int blocks) {
        Map<String, String> facts = new HashMap<>(labels);
        facts.putAll(Map.of("backend", "cpu", "page_cache", "false", "lazy_offload", "true"));
        facts.put("capacity_blocks", Integer.toString(blocks));
        page.gauge("vllm:simple_kv_offload_info", "The layout of the offload tier, in the labels.", facts, () -> 1);
    }

    private void declareStates() {
        for (String reason : List.of("capacity", "deferred")) {
            page.gauge(
                    "vllm:num_requests_waiting_by_reason",
                    "The waiting requests, by what they wait for.",
                    MetricsPage.with(labels, "reason", reason),
                    () -> reason.equals("capacity") ? stats.waiting() : 0);
        }
        for (String state : List.of("awake", "weights_offloaded", "discard_all")) {
            page.gauge(
                    "vllm:engine_sleep_state",
                    "Is 1 for the engine's state.",
                    MetricsPage.with(labels, "sleep_state", state),
                    () -> state.equals(asleep ? "weights_offloaded" : "awake") ? 1 : 0);
        }
    }

    private void declareCache(KvUsageName name) {
        String usageHelp = "Share of the KV memory that running requests hold, from 0 to 1.";
        if (name == KvUsageName.OLD || name == KvUsageName.BOTH) {
            gauge("gpu_cache_usage_perc", usageHelp, () -> kvUsage);
            declarePrefixCounters("gpu_prefix_cache");
        }
        if (name == KvUsageName.NEW || name == KvUsageName.BOTH) {
            gauge("kv_cache_usage_perc", usageHelp, () -> kvUsage);
        }
        if (name != KvUsageName.OLD) {
            declarePrefixCounters("prefix_cache");
        }
    }

    private void declarePrefixCounters(String stem) {
        counter(stem + "_queries", "Prompt tokens looked up in the prefix cache.", () -> stats.promptTokens());
        counter(stem + "_hits", "Prompt tokens found in the prefix cache.", () -> stats.cachedTokens());
    }

    private void declareCounters() {
        counter("num_preemptions", "Times a running request gave up its KV memory.", () -> stats.preemptions());
        counter("prompt_tokens", "Prompt tokens of finished prefills, cached or not.", () -> prefilledTokens);
        counter("generation_tokens", "Tokens of all answers so far.", () -> stats.generatedTokens());
        page.counters(
                "vllm:request_success",
                "Requests that have ended, by the reason.",
                List.of(
                        ended("stop", () -> stoppedByThemselves),
                        ended("length", () -> stats.finished() - stoppedByThemselves),
                        ended("abort", () -> stats.aborted())));
    }

    private void declareSizes() {
        histogram("request_prompt_tokens", "Length of each finished request's prompt.", promptTokens);
        histogram("request_prefill_kv_computed_tokens", "Uncached part of each admitted prompt.", computedPromptTokens);
        histogram("request_generation_tokens", "Length of each finished request's answer.", outputTokens);
        histogram("request_max_num_generation_tokens", "Length of each request's longest answer.", outputTokens);
        histogram("request_params_max_tokens", "The limit that each answer ran under.", outputLimit);
        histogram("request_params_n", "Answers generated for each prompt.", samples);
        histogram("iteration_tokens_total", "Tokens computed in each step.", stepTokens);
    }

    private void declareTimes() {
        histogram("time_to_first_token_seconds", "Simulated time from arrival to the first token.", firstToken);
        histogram("inter_token_latency_seconds", "Simulated time between two tokens of an answer.", tokenGap);
        histogram("time_per_output_token_seconds", "The older name of the time between two tokens.", tokenGap);
        histogram("request_time_per_output_token_seconds", "Each answer's mean time between tokens.", meanTokenGap);
        histogram("e2e_request_latency_seconds", "Simulated time from arrival to the last token.", totalTime);
        histogram("request_queue_time_seconds", "Simulated time from arrival to admission.", queueTime);
        histogram("request_inference_time_seconds", "Simulated time from admission to the last token.", runningTime);
        histogram("request_prefill_time_seconds", "Simulated time from admission to the first token.", prefillTime);
        histogram("request_decode_time_seconds", "Simulated time from the first token to the last.", decodeTime);
    }

    private void gauge(String name, String help, DoubleSupplier value) {
        page.gauge("vllm:" + name, help, labels, value);
    }

    private void counter(String name, String help, LongSupplier value) {
        page.counter("vllm:" + name, help, labels, () -> (double) value.getAsLong());
    }

    private void histogram(String name, String help, Histogram histogram) {
        page.histogram("vllm:" + name, help, labels, histogram);
    }

    private Map.Entry<Map<String, String>, DoubleSupplier> ended(String reason, LongSupplier count) {
        return Map.entry(MetricsPage.with(labels, "finished_reason", reason), () -> (double) count.getAsLong());
    }

    private static double seconds(long nanos) {
        return (double) nanos / 1e9;
    }
}
