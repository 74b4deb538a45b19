package io.epp.server.body.request;

import io.epp.scheduling.api.SplitObstacle;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds what keeps a request from being split into prefill and decode. A split is sound only if the hand-over carries
 * the whole request, and the answer needs nothing else that prefill computed. A value that might mean trouble counts as
 * trouble: on decode alone the engine judges it, and the answer is right either way.
 */
public final class SplitGuard {
    /** Each prompt of a batch needs a room of its own in both of SGLang's bodies. */
    public static final int MAX_SGLANG_BATCH = 4096;

    /** The engine generates again after each call of these, and would fetch the same hand-over again. */
    private static final Set<String> SERVER_TOOLS =
            Set.of("web_search_preview", "code_interpreter", "container", "mcp");

    private SplitGuard() {}

    /** Null if the request may be split. */
    public static @Nullable SplitObstacle obstacleIn(Fields body, Api api, Dialect dialect) {
        SplitObstacle state = api == Api.RESPONSES ? stateIn(body) : null;
        if (state != null) {
            return state;
        }
        return dialect == Dialect.SGLANG ? forSglang(body, api) : forVllm(body, api);
    }

    /** What ties a request of the responses API to one engine; null if nothing does. */
    static @Nullable SplitObstacle stateIn(Fields body) {
        if (body.has(Key.PREVIOUS_RESPONSE_ID) || body.has(Key.CONVERSATION)) {
            return SplitObstacle.STORED_STATE;
        }
        return body.get(Key.TOOLS)
                        .elements()
                        .anyMatch(tool ->
                                SERVER_TOOLS.contains(tool.member(Key.TYPE).text()))
                ? SplitObstacle.SERVER_TOOLS
                : null;
    }

    /** How many prompts are given as a list, counted up to one past SGLang's limit; 0 for a single prompt. */
    public static int batchSize(Fields body, Api api) {
        JsonValue prompts = switch (api) {
            case COMPLETIONS -> body.get(Key.PROMPT);
            case SGLANG_GENERATE -> body.get(body.has(Key.TEXT) ? Key.TEXT : Key.INPUT_IDS);
            default -> JsonValue.ABSENT;
        };
        // A list of numbers is one prompt's token ids.
        return (int) prompts.elements()
                .takeWhile(prompt -> prompt.isString() || prompt.isArray())
                .limit(MAX_SGLANG_BATCH + 1)
                .count();
    }

    /** vLLM's hand-over names the blocks of one sequence, and decode applies it to every sequence of the request. */
    private static @Nullable SplitObstacle forVllm(Fields body, Api api) {
        JsonValue embeds = body.get(Key.PROMPT_EMBEDS);
        if (batchSize(body, api) > 1
                || (embeds.isPresent() && body.has(Key.PROMPT))
                || embeds.elements().limit(2).count() > 1) {
            return SplitObstacle.BATCH;
        }
        JsonObject nested =
                api == Api.VLLM_GENERATE ? body.get(Key.SAMPLING_PARAMS).object() : null;
        Fields sampling = nested == null ? body : nested.fields();
        if (sampling.get(Key.N).mayExceedOne()
                || sampling.get(Key.BEST_OF).mayExceedOne()
                || sampling.get(Key.USE_BEAM_SEARCH).isOn()) {
            return SplitObstacle.SEVERAL_SEQUENCES;
        }
        // A chat's echo asks for the prompt's log probabilities by itself; a completion's only together with logprobs.
        boolean echoesLogprobs = body.get(Key.ECHO).isOn() && (api != Api.COMPLETIONS || body.has(Key.LOGPROBS));
        if (echoesLogprobs
                || sampling.has(Key.PROMPT_LOGPROBS)
                || sampling.has(Key.PROMPT_LOGPROB_TOKEN_IDS)
                || sampling.get(Key.ROUTED_EXPERTS_PROMPT_START).isOn()
                || sampling.get(Key.SKIP_READING_PREFIX_CACHE).isOn()) {
            return SplitObstacle.PROMPT_OUTPUTS;
        }
        // Each engine would cut to its own context length, and the two legs could keep different tokens.
        boolean cutsToFit = body.get(Key.TRUNCATE_PROMPT_TOKENS).mayBeNegative()
                || (body.mentions(Key.TRUNCATION)
                        && !body.get(Key.TRUNCATION).text().equals("disabled"));
        return cutsToFit ? SplitObstacle.TRUNCATION : null;
    }

    /** SGLang gives each prompt of a batch a room of its own, but all the samples of one prompt the same room. */
    private static @Nullable SplitObstacle forSglang(Fields body, Api api) {
        if (batchSize(body, api) > MAX_SGLANG_BATCH) {
            return SplitObstacle.BATCH;
        }
        JsonValue sampling = body.get(Key.SAMPLING_PARAMS);
        if (body.get(Key.N).mayExceedOne()
                || Stream.concat(Stream.of(sampling), sampling.elements())
                        .anyMatch(one -> one.member(Key.N).mayExceedOne()
                                || one.member(Key.BEAM_WIDTH).mayExceedOne())) {
            return SplitObstacle.SEVERAL_SEQUENCES;
        }
        if (body.has(Key.SESSION_PARAMS)) {
            return SplitObstacle.STORED_STATE;
        }
        JsonValue logprobsFrom = body.get(Key.LOGPROB_START_LEN);
        boolean wantsPromptLogprobs = api == Api.COMPLETIONS
                ? body.get(Key.ECHO).isOn() && body.get(Key.LOGPROBS).isOn()
                : body.get(Key.RETURN_LOGPROB).isOn()
                        && Stream.concat(Stream.of(logprobsFrom), logprobsFrom.elements())
                                .anyMatch(start -> start.isPresent() && !start.mayBeNegative());
        return wantsPromptLogprobs
                        || body.get(Key.RETURN_HIDDEN_STATES).isOn()
                        || body.get(Key.RETURN_ROUTED_EXPERTS).isOn()
                ? SplitObstacle.PROMPT_OUTPUTS
                : null;
    }
}
