package io.epp.sim.pod;

import java.util.List;
import java.util.UUID;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** The replies that give a prompt's token ids without running it. */
final class TokenApi {
    private static final JsonNodeFactory NODES = JsonNodeFactory.instance;

    /** The fields of a chat that {@code /tokenize} has. It accepts the others and ignores them, though chat renders some. */
    private static final List<String> TOKENIZE_FIELDS =
            List.of("messages", "tools", "add_generation_prompt", "chat_template_kwargs");

    private TokenApi() {}

    static JsonNode tokenize(JsonNode body, PodSettings settings) throws ApiError {
        JsonBody.model(body, settings);
        Tokenized tokens;
        if (body.has("messages")) {
            ObjectNode known = NODES.objectNode();
            TOKENIZE_FIELDS.stream().filter(body::has).forEach(field -> known.set(field, body.path(field)));
            tokens = ChatTemplate.render(known, settings);
        } else if (body.path("prompt").isString()) {
            tokens = new Tokenized();
            tokens.addText(body.path("prompt").stringValue());
        } else {
            throw ApiError.badRequest("prompt", "Give messages, or prompt as one string.");
        }
        return NODES.objectNode()
                .put("count", tokens.length())
                .put("max_model_len", settings.contextTokens())
                .putPOJO("tokens", tokens.ids(0, tokens.length()))
                .putNull("token_strs");
    }

    static JsonNode countTokens(JsonNode body, PodSettings settings) throws ApiError {
        JsonBody.model(body, settings);
        int count = ChatTemplate.render(MessagesRequest.toChat(body), settings).length();
        ObjectNode reply = NODES.objectNode().put("input_tokens", count);
        reply.putObject("context_management").put("original_input_tokens", count);
        return reply;
    }

    /** For a completion, an array with an object for each prompt; for the other APIs, one object. */
    static JsonNode render(GenerationRequest request) {
        ArrayNode rendered = NODES.arrayNode();
        for (ScopedPrompt prompt : request.prompts()) {
            Tokenized tokens = prompt.tokens();
            rendered.addObject()
                    .put("request_id", UUID.randomUUID().toString())
                    .putPOJO("token_ids", tokens.ids(0, tokens.length()))
                    .putNull("token_offsets")
                    .set("features", features(tokens))
                    .putNull("content_parts")
                    .set("sampling_params", NODES.objectNode().put("max_tokens", request.outputLimit(prompt)))
                    .put("model", request.model())
                    .putNull("reasoning_ended")
                    .putNull("reasoning_parser_kwargs")
                    .putNull("return_token_ids")
                    .put("output_mode", "tokens")
                    .put("stream", request.stream())
                    .putNull("stream_options")
                    .put("cache_salt", prompt.salt())
                    .put("priority", 0)
                    .putNull("kv_transfer_params")
                    .putNull("ec_transfer_params");
        }
        return request.api() == GenerationApi.COMPLETIONS ? rendered : rendered.path(0);
    }

    private static JsonNode features(Tokenized tokens) {
        ObjectNode features = NODES.objectNode();
        for (Tokenized.Media item : tokens.media()) {
            features.withObjectProperty("mm_hashes")
                    .withArrayProperty(item.modality())
                    .add(item.id());
            features.withObjectProperty("mm_placeholders")
                    .withArrayProperty(item.modality())
                    .addObject()
                    .put("offset", item.offset())
                    .put("length", Tokenized.MEDIA_TOKENS);
        }
        return features.isEmpty() ? NODES.nullNode() : features;
    }
}
