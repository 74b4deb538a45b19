package io.epp.scheduling.api;

/** Why a request cannot be split into prefill and decode without changing its answer. */
public enum SplitObstacle {
    BATCH("a batch of prompts"),
    SEVERAL_SEQUENCES("several sequences for one prompt (n, best_of or beam search)"),
    PROMPT_OUTPUTS("log probabilities or other outputs for the prompt's own tokens"),
    TRUNCATION("a prompt that is cut to fit the engine's context"),
    STORED_STATE("a response or session that one engine has stored"),
    SERVER_TOOLS("tools that the engine runs between several generations");

    private final String description;

    SplitObstacle(String description) {
        this.description = description;
    }

    /** What the client is told where decode cannot run the request alone either. */
    public String refusal() {
        return "this pool runs prefill and decode on separate engines, which cannot serve " + description;
    }
}
