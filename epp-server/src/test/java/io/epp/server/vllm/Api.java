package io.epp.server.vllm;

import java.util.List;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** The four APIs that generate text. */
enum Api {
    CHAT("/v1/chat/completions", "messages", "max_tokens"),
    COMPLETIONS("/v1/completions", "prompt", "max_tokens"),
    RESPONSES("/v1/responses", "input", "max_output_tokens"),
    MESSAGES("/v1/messages", "messages", "max_tokens");

    final String path;
    final String limitField;

    private final String promptField;

    Api(String path, String promptField, String limitField) {
        this.path = path;
        this.promptField = promptField;
        this.limitField = limitField;
    }

    /** A request at temperature 0, in which the user and the assistant take turns to say the texts. */
    ObjectNode request(List<String> texts, int outputTokens) {
        ObjectNode body =
                Json.object("model: '%s', temperature: 0", Setup.MODEL).put(limitField, outputTokens);
        if (this == COMPLETIONS) {
            return body.put(promptField, String.join("\n", texts));
        }
        ArrayNode messages = body.putArray(promptField);
        for (String text : texts) {
            String role = messages.size() % 2 == 0 ? "user" : "assistant";
            messages.addObject().put("role", role).put("content", text);
        }
        return body;
    }

    /** A copy of the request that asks for a stream with its usage. */
    ObjectNode streamed(ObjectNode request) {
        ObjectNode body = request.deepCopy().put("stream", true);
        if (this == CHAT || this == COMPLETIONS) {
            body.putObject("stream_options").put("include_usage", true);
        }
        return body;
    }
}
