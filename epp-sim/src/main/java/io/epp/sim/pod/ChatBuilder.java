package io.epp.sim.pod;

import java.util.List;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** Builds the chat request that stands for a request to another API, since vLLM renders them all as chats. */
final class ChatBuilder {
    private static final List<String> SHARED_FIELDS =
            List.of("model", "stream", "cache_salt", "chat_template_kwargs", "vllm_xargs");

    private final ObjectNode chat = JsonNodeFactory.instance.objectNode();
    private final ArrayNode messages = chat.putArray("messages");

    /** Starts with the fields that have the same name and meaning in every API. */
    ChatBuilder(JsonNode request) {
        SHARED_FIELDS.forEach(field -> set(field, request.path(field)));
    }

    ObjectNode chat() {
        return chat;
    }

    /** Does nothing if the value is missing. */
    void set(String field, JsonNode value) {
        if (!value.isMissingNode()) {
            chat.set(field, value);
        }
    }

    ObjectNode addMessage(String role) {
        return messages.addObject().put("role", role);
    }

    void addTool(JsonNode tool, String schemaField) {
        ObjectNode function = chat.withArrayProperty("tools")
                .addObject()
                .put("type", "function")
                .putObject("function")
                .put("name", tool.path("name").stringValue(""));
        if (tool.hasNonNull("description")) {
            function.set("description", tool.path("description"));
        }
        if (tool.hasNonNull(schemaField)) {
            function.set("parameters", tool.path(schemaField));
        }
    }

    /** The call joins the last message if that is the assistant's. */
    void addToolCall(String id, String name, String arguments) {
        ObjectNode message =
                messages.path(messages.size() - 1) instanceof ObjectNode last && JsonBody.is(last, "role", "assistant")
                        ? last
                        : addMessage("assistant");
        message.withArrayProperty("tool_calls")
                .addObject()
                .put("id", id)
                .put("type", "function")
                .putObject("function")
                .put("name", name)
                .put("arguments", arguments);
    }

    void addToolResult(JsonNode content) {
        addMessage("tool").set("content", content.isMissingNode() ? chat.nullNode() : content);
    }
}
