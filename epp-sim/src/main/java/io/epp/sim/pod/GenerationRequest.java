package io.epp.sim.pod;

import static io.epp.sim.pod.ApiError.badRequest;
import static io.epp.sim.pod.JsonBody.flag;
import static io.epp.sim.pod.JsonBody.integer;

import io.epp.sim.engine.EnginePrompt.Adapter;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalInt;
import java.util.OptionalLong;
import tools.jackson.databind.JsonNode;

/**
 * A request that an engine can serve.
 *
 * @param model the name by which the engine answers
 * @param samples how many choices each prompt gets
 * @param maxTokens empty for a chat that sets no limit
 * @param contextTokens the engine's limit on a prompt and its answer together
 */
record GenerationRequest(
        GenerationApi api,
        String model,
        List<ScopedPrompt> prompts,
        int samples,
        int minTokens,
        OptionalInt maxTokens,
        int contextTokens,
        boolean stream,
        boolean includeUsage) {

    private static final int DEFAULT_COMPLETION_TOKENS = 16;
    private static final int MAX_CHOICES = 16_384;

    static GenerationRequest parse(GenerationApi api, JsonNode original, PodSettings settings) throws ApiError {
        JsonNode body = asChatOrCompletion(api, original);
        boolean stream = flag(body, "stream", false);
        JsonNode streamOptions = body.path("stream_options");
        if (!stream && !streamOptions.isEmpty()) {
            throw badRequest("stream_options", "stream_options is allowed only when stream is true.");
        }
        OptionalLong limit = askedLimit(api, body);
        long minTokens = integer(body, "min_tokens").orElse(0);
        List<Tokenized> texts = api == GenerationApi.COMPLETIONS
                ? Tokenizer.completions(body)
                : List.of(ChatTemplate.render(body, settings));
        String model = JsonBody.model(body, settings);
        int adapterId = settings.adapters().indexOf(model) + 1;
        Adapter adapter = adapterId == 0 ? null : new Adapter(adapterId, model);
        String salt = JsonBody.text(body, "cache_salt");
        if ("".equals(salt)) {
            throw badRequest("cache_salt", "cache_salt must not be empty.");
        }
        boolean reportsHits = JsonBody.is(body.path("vllm_xargs"), "kv_cache_report_mode", "full");
        List<ScopedPrompt> prompts = new ArrayList<>();
        for (Tokenized text : texts) {
            truncate(text, body, settings.contextTokens() - Math.max(1, limit.orElse(1)));
            checkLengths(text.length(), minTokens, limit, settings.contextTokens());
            prompts.add(new ScopedPrompt(text, adapter, salt, reportsHits));
        }
        return new GenerationRequest(
                api,
                model,
                prompts,
                askedSamples(body, prompts.size()),
                (int) minTokens,
                limit.isPresent() ? OptionalInt.of((int) limit.getAsLong()) : OptionalInt.empty(),
                settings.contextTokens(),
                stream,
                flag(streamOptions, "include_usage", false));
    }

    GenerationRequest limitedToOneToken() {
        return new GenerationRequest(
                api, model, prompts, samples, 0, OptionalInt.of(1), contextTokens, stream, includeUsage);
    }

    int choices() {
        return prompts.size() * samples;
    }

    ScopedPrompt promptOf(int choice) {
        return prompts.get(choice / samples);
    }

    /** Each prompt counts once, however many choices it has. */
    long promptTokens() {
        return prompts.stream().mapToLong(prompt -> prompt.tokens().length()).sum();
    }

    /** The request's limit, or else the room that the prompt leaves in the context. */
    int outputLimit(ScopedPrompt prompt) {
        return maxTokens.orElse(contextTokens - prompt.tokens().length());
    }

    private static JsonNode asChatOrCompletion(GenerationApi api, JsonNode body) throws ApiError {
        return switch (api) {
            case CHAT, COMPLETIONS -> body;
            case RESPONSES -> ResponsesRequest.toChat(body);
            case MESSAGES -> {
                JsonBody.require(body, "max_tokens");
                yield MessagesRequest.toChat(body);
            }
        };
    }

    private static OptionalLong askedLimit(GenerationApi api, JsonNode body) throws ApiError {
        OptionalLong maxTokens = integer(body, "max_tokens");
        if (api == GenerationApi.COMPLETIONS) {
            return OptionalLong.of(maxTokens.orElse(DEFAULT_COMPLETION_TOKENS));
        }
        OptionalLong preferred = integer(body, "max_completion_tokens");
        return preferred.isPresent() ? preferred : maxTokens;
    }

    private static int askedSamples(JsonNode body, int prompts) throws ApiError {
        long samples = integer(body, "n").orElse(1);
        if (samples < 1 || samples > MAX_CHOICES / prompts) {
            throw badRequest("n", "n is " + samples + " but must be between 1 and " + MAX_CHOICES / prompts);
        }
        return (int) samples;
    }

    /** A limit of -1 keeps as many tokens as there is room for. */
    private static void truncate(Tokenized prompt, JsonNode body, long room) throws ApiError {
        String field = "truncate_prompt_tokens";
        OptionalLong asked = integer(body, field);
        if (asked.isPresent()) {
            long limit = asked.getAsLong() == -1 ? room : asked.getAsLong();
            if (limit < 1) {
                throw badRequest(field, field + " leaves no token of the prompt.");
            }
            prompt.truncate((int) Math.min(limit, prompt.length()), !JsonBody.is(body, "truncation_side", "right"));
        }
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
