package io.epp.sim.pod;

import io.epp.sim.workload.Api;
import java.util.UUID;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** The replies that give a prompt's token ids without running it. */
final class TokenApi {
    private static final JsonNodeFactory NODES = JsonNodeFactory.instance;

    private TokenApi() {}

    static JsonNode tokenize(JsonNode body, PodSettings settings) throws ApiError {
        JsonBody.model(body, settings);
        Tokenized tokens;
        if (body.has("messages")) {
            tokens = Tokenizer.chat(body);
        } else if (body.path("prompt").isString()) {
            tokens = new Tokenized();
            tokens.addText(body.path("prompt").stringValue());
        } else {
            throw ApiError.badRequest("prompt", "Give messages, or prompt as one string.");
        }
        return NODES.objectNode()
                .put("count", tokens.length())
                .put("max_model_len", settings.engineModel().maxRequestTokens())
                .putPOJO("tokens", tokens.ids(0, tokens.length()))
                .putNull("token_strs");
    }

    /** An object for a chat; for a completion, an array with one for each prompt. */
    static JsonNode render(GenerationRequest request) {
        ArrayNode rendered = NODES.arrayNode();
        for (ScopedPrompt prompt : request.prompts()) {
            Tokenized tokens = prompt.tokens();
            ObjectNode one = rendered.addObject()
                    .put("request_id", UUID.randomUUID().toString())
                    .putPOJO("token_ids", tokens.ids(0, tokens.length()))
                    .set("features", features(tokens))
                    .put("model", request.model())
                    .put("cache_salt", prompt.salt());
            ObjectNode sampling = one.putObject("sampling_params");
            request.maxTokens().ifPresent(limit -> sampling.put("max_tokens", limit));
        }
        return request.api() == Api.CHAT ? rendered.path(0) : rendered;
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
