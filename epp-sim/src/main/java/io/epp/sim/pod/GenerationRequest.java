package io.epp.sim.pod;

import static io.epp.sim.pod.ApiError.badRequest;

import io.epp.scheduling.api.Prompt;
import io.epp.sim.workload.Api;
import io.netty.handler.codec.http.HttpResponseStatus;
import java.io.InputStream;
import java.util.List;
import java.util.OptionalInt;
import java.util.OptionalLong;
import tools.jackson.core.JacksonException;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * A completion or chat request that an engine can serve. Clients match on the text of vLLM's errors about the model
 * and about lengths, so those are worded as vLLM words them.
 *
 * @param maxTokens empty for a chat that sets no limit
 */
record GenerationRequest(
        Api api,
        String model,
        List<Prompt.Sequence> prompts,
        OptionalInt maxTokens,
        boolean stream,
        boolean includeUsage) {

    private static final int DEFAULT_COMPLETION_TOKENS = 16;
    private static final JsonMapper JSON = new JsonMapper(JsonFactory.builder()
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxStringLength(SimulatedPod.MAX_BODY_BYTES)
                    .build())
            .build());

    static GenerationRequest parse(Api api, InputStream bytes, PodSettings settings) throws ApiError {
        JsonNode body = readObject(bytes);
        boolean stream = flag(body, "stream");
        JsonNode streamOptions = body.path("stream_options");
        if (!stream && !streamOptions.isEmpty()) {
            throw badRequest("stream_options", "stream_options is allowed only when stream is true.");
        }
        OptionalLong limit = outputLimit(api, body);
        List<Prompt.Sequence> prompts = api == Api.CHAT ? List.of(Tokenizer.chat(body)) : Tokenizer.completions(body);
        String model = model(body, settings.modelNames());
        for (Prompt.Sequence prompt : prompts) {
            checkLengths(
                    prompt.tokens(), limit.orElse(1), settings.engineModel().maxRequestTokens());
        }
        OptionalInt maxTokens = limit.isPresent() ? OptionalInt.of((int) limit.getAsLong()) : OptionalInt.empty();
        return new GenerationRequest(api, model, prompts, maxTokens, stream, flag(streamOptions, "include_usage"));
    }

    private static JsonNode readObject(InputStream bytes) throws ApiError {
        JsonNode body;
        try {
            body = JSON.readTree(bytes);
        } catch (JacksonException e) {
            throw badRequest(null, "The body is not valid JSON: " + e.getOriginalMessage());
        }
        if (!body.isObject()) {
            throw badRequest(null, "The body must be a JSON object.");
        }
        return body;
    }

    private static String model(JsonNode body, List<String> served) throws ApiError {
        if (!body.hasNonNull("model")) {
            return served.get(0);
        }
        if (!body.path("model").isString()) {
            throw badRequest("model", "model must be a string.");
        }
        String name = body.path("model").stringValue();
        if (!served.contains(name)) {
            throw new ApiError(
                    HttpResponseStatus.NOT_FOUND,
                    "model",
                    "no model named \"" + name + "\" is served here, only " + served);
        }
        return name;
    }

    private static boolean flag(JsonNode object, String field) throws ApiError {
        if (object.hasNonNull(field) && !object.path(field).isBoolean()) {
            throw badRequest(field, field + " must be true or false.");
        }
        return object.path(field).booleanValue(false);
    }

    private static OptionalLong outputLimit(Api api, JsonNode body) throws ApiError {
        OptionalLong maxTokens = integer(body, "max_tokens");
        if (api == Api.COMPLETIONS) {
            return OptionalLong.of(maxTokens.orElse(DEFAULT_COMPLETION_TOKENS));
        }
        OptionalLong preferred = integer(body, "max_completion_tokens");
        return preferred.isPresent() ? preferred : maxTokens;
    }

    /** As lenient as vLLM's validator, to which {@code 5.0} and {@code "5"} are 5. */
    private static OptionalLong integer(JsonNode body, String field) throws ApiError {
        if (!body.hasNonNull(field)) {
            return OptionalLong.empty();
        }
        JsonNode value = body.path(field);
        if (value.isNumber() && value.numberValue().doubleValue() % 1 == 0) {
            return OptionalLong.of((long) value.numberValue().doubleValue());
        }
        if (value.isString() && value.stringValue().matches("[+-]?\\d{1,18}")) {
            return OptionalLong.of(Long.parseLong(value.stringValue()));
        }
        throw badRequest(field, field + " must be an integer.");
    }

    private static void checkLengths(int input, long output, int context) throws ApiError {
        String limit = " the maximum context length of " + context + " tokens";
        if (input >= context) {
            throw badRequest("input_tokens", "a prompt of " + input + " tokens leaves no room in" + limit);
        }
        if (output > context - input) {
            throw badRequest(
                    "max_tokens", "a prompt of " + input + " tokens and max_tokens of " + output + " exceed" + limit);
        }
        if (output < 1) {
            throw badRequest("max_tokens", "max_tokens is " + output + " but must be positive");
        }
    }
}
