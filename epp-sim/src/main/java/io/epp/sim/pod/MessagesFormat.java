package io.epp.sim.pod;

import org.jspecify.annotations.Nullable;

/** The answers of Anthropic's Messages API. */
final class MessagesFormat extends AnswerFormat {
    MessagesFormat(GenerationRequest request, Reply reply) {
        super(request, reply);
    }

    /** This first count is of the whole prompt, while the last leaves out what the cache read or wrote. */
    @Override
    void beginChoice(int index) {
        event("message_start", json("""
                ,"message":{"id":"chatcmpl-%s","type":"message","role":"assistant","content":[],"model":%s,
                "stop_reason":null,"stop_sequence":null,"usage":{"input_tokens":%s,"output_tokens":0}}
                """, id, model, request.promptTokens()));
        event("content_block_start", ",\"content_block\":{\"type\":\"text\",\"text\":\"\"},\"index\":0");
    }

    @Override
    void streamText(int index, String text, @Nullable String finishReason) {
        event("content_block_delta", ",\"delta\":{\"type\":\"text_delta\",\"text\":\"" + text + "\"},\"index\":0");
    }

    @Override
    void endStream(Result result) {
        event("content_block_stop", ",\"index\":0");
        event("message_delta", json("""
                ,"delta":{"stop_reason":"%s","stop_sequence":null},"usage":%s
                """, stopReason(result), usage(result.usage())));
        event("message_stop", "");
        reply.endEvents("");
    }

    /** vLLM gives every error in a stream this one type, and no status code. */
    @Override
    void failStream(ApiError error) {
        reply.event("error", error.toAnthropicJson("internal_error"));
        reply.endEvents("");
    }

    @Override
    String whole(Result result) {
        String transfer = result.transferParams() == null ? "" : ",\"kv_transfer_params\":" + result.transferParams();
        return json(
                """
                {"id":"chatcmpl-%s","type":"message","role":"assistant","content":[{"type":"text","text":"%s"}],
                "model":%s,"stop_reason":"%s","usage":%s%s}
                """, id, result.choices().get(0).text(), model, stopReason(result), usage(result.usage()), transfer);
    }

    private void event(String type, String fields) {
        reply.event(type, "{\"type\":\"" + type + "\"" + fields + "}");
    }

    private static String stopReason(Result result) {
        return result.choices().get(0).reachedLimit() ? "max_tokens" : "end_turn";
    }

    private static String usage(Usage usage) {
        long uncached = Math.max(0, usage.prompt() - usage.cached() - usage.written());
        return json("""
                {"input_tokens":%s,"output_tokens":%s,"cache_creation_input_tokens":%s,"cache_read_input_tokens":%s}
                """, uncached, usage.output(), usage.written(), usage.cached());
    }
}
