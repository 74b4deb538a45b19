package io.epp.sim.pod;

import static io.epp.sim.pod.ApiError.badRequest;
import static io.epp.sim.pod.JsonBody.flag;
import static io.epp.sim.pod.JsonBody.integer;

import io.epp.sim.engine.EnginePrompt.Adapter;
import io.epp.sim.workload.Api;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalInt;
import java.util.OptionalLong;
import tools.jackson.databind.JsonNode;

/**
 * A completion or chat request that an engine can serve.
 *
 * @param maxTokens empty for a chat that sets no limit
 */
record GenerationRequest(
        Api api,
        String model,
        List<ScopedPrompt> prompts,
        int minTokens,
        OptionalInt maxTokens,
        boolean stream,
        boolean includeUsage) {

    private static final int DEFAULT_COMPLETION_TOKENS = 16;

    static GenerationRequest parse(Api api, JsonNode body, PodSettings settings) throws ApiError {
        boolean stream = flag(body, "stream", false);
        JsonNode streamOptions = body.path("stream_options");
        if (!stream && !streamOptions.isEmpty()) {
            throw badRequest("stream_options", "stream_options is allowed only when stream is true.");
        }
        OptionalLong limit = outputLimit(api, body);
        long minTokens = integer(body, "min_tokens").orElse(0);
        List<Tokenized> texts = api == Api.CHAT ? List.of(Tokenizer.chat(body)) : Tokenizer.completions(body);
        String model = JsonBody.model(body, settings);
        int adapterId = settings.adapters().indexOf(model) + 1;
        String salt = JsonBody.text(body, "cache_salt");
        if ("".equals(salt)) {
            throw badRequest("cache_salt", "cache_salt must not be empty.");
        }
        List<ScopedPrompt> prompts = new ArrayList<>();
        for (Tokenized text : texts) {
            checkLengths(text.length(), minTokens, limit, settings.engineModel().maxRequestTokens());
            prompts.add(new ScopedPrompt(text, adapterId == 0 ? null : new Adapter(adapterId, model), salt));
        }
        return new GenerationRequest(
                api,
                model,
                prompts,
                (int) minTokens,
                limit.isPresent() ? OptionalInt.of((int) limit.getAsLong()) : OptionalInt.empty(),
                stream,
                flag(streamOptions, "include_usage", false));
    }

    GenerationRequest limitedToOneToken() {
        return new GenerationRequest(api, model, prompts, 0, OptionalInt.of(1), stream, includeUsage);
    }

    private static OptionalLong outputLimit(Api api, JsonNode body) throws ApiError {
        OptionalLong maxTokens = integer(body, "max_tokens");
        if (api == Api.COMPLETIONS) {
            return OptionalLong.of(maxTokens.orElse(DEFAULT_COMPLETION_TOKENS));
        }
        OptionalLong preferred = integer(body, "max_completion_tokens");
        return preferred.isPresent() ? preferred : maxTokens;
    }

    private static void checkLengths(int input, long minOutput, OptionalLong maxOutput, int context) throws ApiError {
        String limit = " the maximum context length of " + context + " tokens";
        if (input >= context) {
            throw badRequest("input_tokens", "a prompt of " + input + " tokens leaves no room in" + limit);
        }
        long output = maxOutput.orElse(context - input);
        if (output > context - input) {
            throw badRequest(
                    "max_tokens", "a prompt of " + input + " tokens and max_tokens of " + output + " exceed" + limit);
        }
        if (output < 1) {
            throw badRequest("max_tokens", "max_tokens is " + output + " but must be positive");
        }
        if (minOutput < 0 || minOutput > output) {
            throw badRequest("min_tokens", "min_tokens is " + minOutput + " but must be between 0 and " + output);
        }
    }
}
