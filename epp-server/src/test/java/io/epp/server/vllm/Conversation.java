package io.epp.server.vllm;

import java.util.List;
import tools.jackson.databind.node.ObjectNode;

/** The kinds of conversation. Each request holds all the turns before it, as clients send them. */
enum Conversation {
    CHAT(Api.CHAT),
    COMPLETIONS(Api.COMPLETIONS),
    RESPONSES(Api.RESPONSES),
    MESSAGES(Api.MESSAGES),
    TOKEN_IDS(Api.COMPLETIONS),
    CHAT_WITH_REASONING_EFFORT(Api.CHAT),
    CHAT_WITH_DOCUMENTS(Api.CHAT),
    CHAT_WITH_TOOLS(Api.CHAT),
    CHAT_WITH_SALT(Api.CHAT),
    RESPONSES_WITH_INSTRUCTIONS(Api.RESPONSES),
    /** Some coding agents start with a system block that differs in every request, and that vLLM drops. */
    MESSAGES_WITH_BILLING_HEADER(Api.MESSAGES),
    CHAT_WITH_ADAPTER(Api.CHAT),
    /** The turns name the model and its alias by turns. */
    CHAT_UNDER_BOTH_NAMES(Api.CHAT);

    final Api api;

    Conversation(Api api) {
        this.api = api;
    }

    /** The topic is the conversation's own, and stays the same in all its turns. */
    ObjectNode request(String topic, List<String> texts) {
        int turn = texts.size() / 2;
        ObjectNode body = api.request(texts, 1);
        return body.setAll(
                switch (this) {
                    case CHAT, COMPLETIONS, RESPONSES, MESSAGES -> Json.object("");
                    case TOKEN_IDS -> Json.object("prompt: %s", Words.tokenIds(String.join(" ", texts)));
                    case CHAT_WITH_REASONING_EFFORT -> Json.object("reasoning_effort: 'high'");
                    case CHAT_WITH_DOCUMENTS -> Json.object("documents: [{title: 'Notes', text: '%s'}]", topic);
                    case CHAT_WITH_TOOLS ->
                        Json.object(
                                "tools: [{type: 'function', function: {name: 'find', description: '%s'}}], parallel_tool_calls: false",
                                topic);
                    case CHAT_WITH_SALT -> Json.object("cache_salt: '%d'", topic.hashCode());
                    case RESPONSES_WITH_INSTRUCTIONS ->
                        Json.object("instructions: '%s', reasoning: {effort: 'low'}", topic);
                    case MESSAGES_WITH_BILLING_HEADER ->
                        Json.object(
                                "system: [{type: 'text', text: 'x-anthropic-billing-header: cch=%x;'}, {type: 'text', text: '%s'}]",
                                texts.hashCode(), topic);
                    case CHAT_WITH_ADAPTER -> Json.object("model: '%s'", Setup.ADAPTER);
                    case CHAT_UNDER_BOTH_NAMES -> Json.object("model: '%s'", turn % 2 == 0 ? Setup.MODEL : Setup.ALIAS);
                });
    }
}
