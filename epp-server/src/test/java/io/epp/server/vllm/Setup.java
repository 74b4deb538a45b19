package io.epp.server.vllm;

import io.epp.testing.RealParts;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/**
 * The sets of engines that the suite runs. An engine is slow to start and large, so one set runs at a time, and the
 * test classes that use it are next to each other in the {@code @Order}.
 */
enum Setup {
    /** A prefill and a decode engine with real weights, NIXL, LoRA and an API key. */
    SPLIT(2),
    /** Two engines with the render routes, LoRA and an API key. */
    RENDERING(2),
    /** Two engines with neither the render routes nor a key. */
    PLAIN(2),
    /** One engine with two ranks behind its port, and the render routes. */
    RANKS(1),
    /** Four engines that refuse requests beyond {@link #QUEUE_LIMIT}. */
    BREAKABLE(4),
    /** Two engines of the usual model, of which the first has LoRA, and a third of {@link #OTHER_MODEL}. */
    MIXED(3);

    static final String MODEL = "smol";
    static final String OTHER_MODEL = "other";
    static final String ALIAS = "smol-alias";
    static final String ADAPTER = "tuned";
    static final String KEY = "key-of-the-suite";
    static final int BLOCK_TOKENS = 32;
    static final int QUEUE_LIMIT = 32;

    private static final List<Engine> RUNNING = new ArrayList<>();
    private static Setup current;

    private final int size;

    Setup(int size) {
        this.size = size;
    }

    /** Starts this set in place of the one before, unless it is already running. */
    List<Engine> engines() throws Exception {
        if (current != this || !RUNNING.stream().allMatch(Engine::isAlive)) {
            RUNNING.forEach(Engine::kill);
            RUNNING.clear();
            while (RUNNING.size() < size) {
                RUNNING.add(new Engine(this, RUNNING.size()));
            }
        }
        for (Engine engine : RUNNING) {
            engine.awaitReady();
        }
        if (current == null) {
            Results.summarize("vLLM %s", RUNNING.get(0).version());
        }
        current = this;
        return List.copyOf(RUNNING);
    }

    int ranks() {
        return this == RANKS ? 2 : 1;
    }

    List<String> flags(int number) throws IOException {
        boolean isOther = this == MIXED && number == 2;
        List<String> flags = new ArrayList<>(List.of(
                "--served-model-name",
                isOther ? OTHER_MODEL : MODEL,
                isOther ? OTHER_MODEL + "-alias" : ALIAS,
                "--dtype=float32",
                "--enforce-eager",
                "--max-model-len=2048",
                "--max-num-seqs=8",
                "--block-size=" + BLOCK_TOKENS,
                "--enable-prompt-tokens-details",
                "--disable-access-log-for-endpoints=/metrics",
                "--chat-template="
                        + RealParts.repository().resolve("epp-datastore/src/test/resources/vllm-0.32/tools.jinja"),
                "--enable-auto-tool-choice",
                "--tool-call-parser=hermes"));
        if (this == SPLIT) {
            flags.addAll(List.of(
                    "--kv-cache-memory-bytes=200M",
                    // This bounds the requests that set no limit of their own.
                    "--override-generation-config=" + Json.object("max_new_tokens: 6"),
                    "--kv-transfer-config="
                            + Json.object(
                                    "kv_connector: 'NixlConnector', kv_role: 'kv_both', kv_buffer_device: 'cpu'")));
        } else {
            // The text does not matter here. The cache holds about 8,500 tokens, so it is always evicting.
            flags.addAll(List.of(
                    "--load-format=dummy",
                    "--hf-overrides=" + Json.object("num_hidden_layers: 2"),
                    "--kv-cache-memory-bytes=25M"));
        }
        if (this == SPLIT || this == RENDERING || (this == MIXED && number == 0)) {
            flags.addAll(List.of(
                    "--api-key=" + KEY,
                    "--enable-lora",
                    "--lora-target-modules=o_proj",
                    "--max-lora-rank=" + Adapter.RANK,
                    "--lora-modules=" + ADAPTER + "=" + Adapter.write(ADAPTER)));
        }
        if (this == RENDERING || this == RANKS) {
            flags.add("--enable-scale-out");
        }
        if (this == RANKS) {
            flags.addAll(
                    List.of("--data-parallel-size=2", "--api-server-count=1", "--data-parallel-address=127.0.0.1"));
        }
        if (this == BREAKABLE) {
            flags.add("--max-num-queued-reqs=" + QUEUE_LIMIT);
        }
        return flags;
    }
}
