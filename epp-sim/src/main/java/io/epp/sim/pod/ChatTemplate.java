package io.epp.sim.pod;

import static io.epp.sim.pod.ApiError.badRequest;

import com.dynatrace.hash4j.hashing.Hashing;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.BooleanNode;

/**
 * A minimal chat template, under which each turn of a conversation extends the one before. Tools and template
 * variables come first, so a change to either changes every block.
 */
final class ChatTemplate {
    /** Some coding agents start their system prompt with such a line, which differs in each request. */
    static final String BILLING_HEADER = "x-anthropic-billing-header";

    private static final String THINKING = "enable_thinking";

    private ChatTemplate() {}

    static Tokenized render(JsonNode chat, PodSettings settings) throws ApiError {
        JsonNode messages = chat.path("messages");
        if (!messages.isArray() || messages.isEmpty()) {
            throw badRequest("messages", "messages must be a non-empty array.");
        }
        var tokens = new Tokenized();
        if (!settings.excludeToolsWhenToolChoiceNone() || !JsonBody.is(chat, "tool_choice", "none")) {
            addJson(chat.path("tools"), tokens);
        }
        for (var variable : variables(chat).entrySet()) {
            tokens.addText("<" + variable.getKey() + "=" + variable.getValue() + ">");
        }
        for (JsonNode message : messages) {
            addMessage(message, tokens);
        }
        if (JsonBody.flag(chat, "add_generation_prompt", true)) {
            tokens.addText("<assistant>");
        }
        return tokens;
    }

    /** vLLM passes some fields of the request as variables, and those win over {@code chat_template_kwargs}. */
    private static Map<String, JsonNode> variables(JsonNode chat) {
        Map<String, JsonNode> variables = new TreeMap<>();
        chat.path("chat_template_kwargs").forEachEntry(variables::put);
        for (String field : List.of("reasoning_effort", "documents")) {
            if (chat.hasNonNull(field)) {
                variables.put(field, chat.path(field));
            }
        }
        if (JsonBody.is(chat, "reasoning_effort", "none")) {
            variables.putIfAbsent(THINKING, BooleanNode.FALSE);
        }
        // Thinking is this template's default, so asking for it changes nothing.
        variables.remove(THINKING, BooleanNode.TRUE);
        variables.values().removeIf(JsonNode::isNull);
        return variables;
    }

    private static void addMessage(JsonNode message, Tokenized tokens) throws ApiError {
        if (!message.path("role").isString()) {
            throw badRequest("messages", "Every message needs a role.");
        }
        tokens.addText("<" + message.path("role").stringValue() + ">");
        boolean system = JsonBody.is(message, "role", "system");
        JsonNode content = message.path("content");
        if (content.isString()) {
            addPart(content, system, tokens);
        } else if (content.isArray()) {
            for (JsonNode part : content) {
                addPart(part, system, tokens);
            }
        } else if (message.hasNonNull("content")) {
            throw badRequest("messages", "A message's content must be a string or an array of parts.");
        }
        addJson(message.path("tool_calls"), tokens);
    }

    private static void addPart(JsonNode part, boolean system, Tokenized tokens) throws ApiError {
        JsonNode text = part.isString() ? part : part.path("text");
        if (text.isString()) {
            tokens.addText(system ? withoutBillingLine(text.stringValue()) : text.stringValue());
            return;
        }
        String type = part.path("type").stringValue("");
        tokens.addMedia(
                Stream.of("audio", "video").filter(type::contains).findFirst().orElse("image"),
                HexFormat.of().toHexDigits(Hashing.xxh3_64().hashCharsToLong(part.toString())));
    }

    private static String withoutBillingLine(String text) {
        if (!text.startsWith(BILLING_HEADER)) {
            return text;
        }
        int lineEnd = text.indexOf('\n');
        return lineEnd < 0 ? "" : text.substring(lineEnd + 1);
    }

    private static void addJson(JsonNode value, Tokenized tokens) throws ApiError {
        if (!value.isEmpty()) {
            tokens.addText(value.toString());
        }
    }
}
