package io.epp.sim.pod;

import static io.epp.sim.pod.ApiError.badRequest;

import tools.jackson.databind.JsonNode;

/** Reads a request to OpenAI's Responses API as a chat. */
final class ResponsesRequest {
    private ResponsesRequest() {}

    static JsonNode toChat(JsonNode body) throws ApiError {
        var chat = new ChatBuilder(body);
        chat.set("max_tokens", body.path("max_output_tokens"));
        chat.set("tool_choice", body.path("tool_choice"));
        chat.set("reasoning_effort", body.at("/reasoning/effort"));
        if (JsonBody.is(body, "truncation", "auto")) {
            chat.chat().put("truncate_prompt_tokens", -1);
        }
        body.path("tools").forEach(tool -> chat.addTool(tool, "parameters"));
        String instructions = JsonBody.text(body, "instructions");
        if (instructions != null && !instructions.isEmpty()) {
            chat.addMessage("system").put("content", instructions);
        }
        JsonNode input = body.path("input");
        if (input.isString()) {
            chat.addMessage("user").set("content", input);
        } else if (input.isArray()) {
            for (JsonNode item : input) {
                addItem(item, chat);
            }
        } else {
            throw badRequest("input", "input must be a string or an array of items.");
        }
        return chat.chat();
    }

    private static void addItem(JsonNode item, ChatBuilder chat) throws ApiError {
        switch (item.path("type").stringValue("message")) {
            case "message" -> {
                JsonBody.require(item, "content");
                String role = JsonBody.text(item, "role");
                if (role == null) {
                    throw badRequest("input", "Every message needs a role.");
                }
                chat.addMessage(role).set("content", item.path("content"));
            }
            case "function_call" ->
                chat.addToolCall(
                        item.path("call_id").stringValue(""),
                        item.path("name").stringValue(""),
                        item.path("arguments").stringValue(""));
            case "function_call_output" -> chat.addToolResult(item.path("output"));
            case "reasoning" -> {
                // The template does not render reasoning.
            }
            default -> throw badRequest("input", "An input item of type " + item.path("type") + " is not supported.");
        }
    }
}
