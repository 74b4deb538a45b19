package io.epp.sim.pod;

import static io.epp.sim.pod.ApiError.badRequest;
import static io.epp.sim.pod.JsonBody.is;
import static java.util.stream.Collectors.joining;

import java.util.List;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;

/** Reads a request to Anthropic's Messages API as a chat. */
final class MessagesRequest {
    private MessagesRequest() {}

    static JsonNode toChat(JsonNode body) throws ApiError {
        JsonBody.require(body, "model");
        if (!body.path("messages").isArray()) {
            throw badRequest("messages", "messages must be an array.");
        }
        var chat = new ChatBuilder(body);
        chat.set("max_tokens", body.path("max_tokens"));
        chat.set("tool_choice", body.at("/tool_choice/type"));
        chat.set("reasoning_effort", body.at("/output_config/effort"));
        if (is(body.path("thinking"), "type", "disabled")) {
            chat.chat().put("reasoning_effort", "none");
        }
        body.path("tools").forEach(tool -> chat.addTool(tool, "input_schema"));
        // Only blocks are dropped whole here. A string loses its billing line in the template.
        JsonNode system = body.path("system");
        addSystem(system.isString() ? system.stringValue() : withoutBillingBlocks(system), chat);
        for (JsonNode message : body.path("messages")) {
            addMessage(message, chat);
        }
        return chat.chat();
    }

    private static void addMessage(JsonNode message, ChatBuilder chat) throws ApiError {
        String role = message.path("role").stringValue("");
        JsonNode content = message.path("content");
        if (role.isEmpty() || !(content.isString() || content.isArray())) {
            throw badRequest("messages", "Every message needs a role, and a string or an array as its content.");
        }
        if (role.equals("system")) {
            addSystem(withoutBillingBlocks(content), chat);
        } else if (content.isString()) {
            chat.addMessage(role).set("content", content);
        } else {
            addBlocks(role, content, chat);
        }
    }

    /** Tool results come before the rest of their message, and thinking is not rendered. */
    private static void addBlocks(String role, JsonNode blocks, ChatBuilder chat) {
        ofType(blocks, "tool_result").forEach(result -> chat.addToolResult(result.path("content")));
        ArrayNode parts = JsonNodeFactory.instance.arrayNode().addAll(ofType(blocks, "text", "image"));
        if (!parts.isEmpty() || role.equals("assistant")) {
            chat.addMessage(role).set("content", parts);
        }
        for (JsonNode call : ofType(blocks, "tool_use")) {
            chat.addToolCall(
                    call.path("id").stringValue(""),
                    call.path("name").stringValue(""),
                    call.path("input").toString());
        }
    }

    private static List<JsonNode> ofType(JsonNode blocks, String... types) {
        return blocks.valueStream()
                .filter(block -> List.of(types).contains(block.path("type").stringValue("")))
                .toList();
    }

    private static void addSystem(String text, ChatBuilder chat) {
        if (!text.isEmpty()) {
            chat.addMessage("system").put("content", text);
        }
    }

    private static String withoutBillingBlocks(JsonNode content) {
        List<String> texts = content.isString()
                ? List.of(content.stringValue())
                : ofType(content, "text").stream()
                        .map(block -> block.path("text").stringValue(""))
                        .toList();
        return texts.stream()
                .filter(text -> !text.startsWith(ChatTemplate.BILLING_HEADER))
                .collect(joining());
    }
}
