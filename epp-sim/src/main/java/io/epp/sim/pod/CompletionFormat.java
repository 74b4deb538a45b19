package io.epp.sim.pod;

import java.time.Instant;
import java.util.StringJoiner;
import org.jspecify.annotations.Nullable;

/** The answers of the Chat Completions and Completions APIs, which differ only in their choices and a few fields. */
final class CompletionFormat extends AnswerFormat {
    private static final String FINGERPRINT = ",\"system_fingerprint\":\"vllm-simulated\"";

    private final boolean chat;
    /** The fields that open the response, or every event of it. */
    private final String opening;

    CompletionFormat(GenerationRequest request, Reply reply) {
        super(request, reply);
        chat = request.api() == GenerationApi.CHAT;
        String chatObject = request.stream() ? "chat.completion.chunk" : "chat.completion";
        opening = "{\"id\":\"" + (chat ? "chatcmpl-" : "cmpl-") + id
                + "\",\"object\":\"" + (chat ? chatObject : "text_completion")
                + "\",\"created\":" + Instant.now().getEpochSecond()
                + ",\"model\":" + model;
    }

    @Override
    void beginChoice(int index) {
        if (chat) {
            String role = "{\"index\":" + index
                    + ",\"delta\":{\"role\":\"assistant\",\"content\":\"\"},\"logprobs\":null,\"finish_reason\":null}";
            reply.event(object(role, ",\"prompt_token_ids\":null,\"prompt_text\":null"));
        }
    }

    @Override
    void streamText(int index, String text, @Nullable String finishReason) {
        boolean last = finishReason != null && !request.includeUsage();
        reply.event(object(choice(index, text, finishReason), last ? FINGERPRINT : ""));
    }

    @Override
    void endStream(Result result) {
        if (request.includeUsage()) {
            reply.event(object("", usage(result.usage()) + FINGERPRINT));
        }
        done();
    }

    @Override
    void failStream(ApiError error) {
        reply.event(error.toJson());
        done();
    }

    @Override
    String whole(Result result) {
        var choices = new StringJoiner(",");
        for (int index = 0; index < result.choices().size(); index++) {
            Choice choice = result.choices().get(index);
            choices.add(choice(index, choice.text(), choice.finishReason()));
        }
        return object(
                choices.toString(),
                FINGERPRINT + usage(result.usage()) + ",\"kv_transfer_params\":" + result.transferParams());
    }

    private void done() {
        reply.endEvents("data: [DONE]\n\n");
    }

    private String object(String choices, String closingFields) {
        return opening + ",\"choices\":[" + choices + "]" + closingFields + "}";
    }

    private String choice(int index, String text, @Nullable String finishReason) {
        String message = request.stream() ? "\"delta\":{" : "\"message\":{\"role\":\"assistant\",";
        return "{\"index\":" + index + ","
                + (chat ? message + "\"content\":\"" + text + "\"}" : "\"text\":\"" + text + "\"")
                + ",\"logprobs\":null,\"finish_reason\":" + (finishReason == null ? null : "\"" + finishReason + "\"")
                + (chat && finishReason == null ? "" : ",\"stop_reason\":null")
                + (chat ? "" : ",\"prompt_token_ids\":null")
                + ",\"token_ids\":null}";
    }

    private String usage(Usage usage) {
        return ",\"usage\":{\"prompt_tokens\":" + usage.prompt()
                + ",\"total_tokens\":" + usage.total()
                + ",\"completion_tokens\":" + usage.output()
                + ",\"prompt_tokens_details\":{\"cached_tokens\":" + usage.cached()
                + (chat ? ",\"created_cache_tokens\":" + usage.written() : "")
                + "}}";
    }
}
