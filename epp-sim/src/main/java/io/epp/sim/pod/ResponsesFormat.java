package io.epp.sim.pod;

import java.time.Instant;
import org.jspecify.annotations.Nullable;

/** The answers of OpenAI's Responses API. The sampling settings that a response repeats are always the defaults. */
final class ResponsesFormat extends AnswerFormat {
    private final long created = Instant.now().getEpochSecond();
    /** The fields that place an event in the only part of the only output item. */
    private final String inPart = "\"content_index\":0,\"item_id\":\"msg_" + id + "\",\"output_index\":0";

    private int sequenceNumber;

    ResponsesFormat(GenerationRequest request, Reply reply) {
        super(request, reply);
    }

    @Override
    void beginStream() {
        String response = "\"response\":" + response("in_progress", "", null, null);
        event("created", response);
        event("in_progress", response);
    }

    @Override
    void beginChoice(int index) {
        event("output_item.added", "\"item\":" + item("", "in_progress") + ",\"output_index\":0");
        event("content_part.added", inPart + ",\"part\":" + part("", "[]"));
    }

    @Override
    void streamText(int index, String text, @Nullable String finishReason) {
        event("output_text.delta", inPart + ",\"delta\":\"" + text + "\",\"logprobs\":[]");
    }

    /** vLLM ends with {@code response.completed} even if the response is incomplete. */
    @Override
    void endStream(Result result) {
        String text = result.choices().get(0).text();
        event("output_text.done", inPart + ",\"logprobs\":[],\"text\":\"" + text + "\"");
        event("content_part.done", inPart + ",\"part\":" + part(text, "null"));
        event("output_item.done", "\"item\":" + item(part(text, "null"), "completed") + ",\"output_index\":0");
        event("completed", "\"response\":" + whole(result));
        reply.endEvents("");
    }

    /** vLLM sends no error event on this API when its engine dies. */
    @Override
    void failStream(ApiError error) {
        reply.cut();
    }

    @Override
    String whole(Result result) {
        Choice choice = result.choices().get(0);
        Usage usage = result.usage();
        String counts = json("""
                {"input_tokens":%s,"input_tokens_details":{"cached_tokens":%s,"cache_write_tokens":%s,
                "input_tokens_per_turn":[],"cached_tokens_per_turn":[]},"output_tokens":%s,
                "output_tokens_details":{"reasoning_tokens":0,"tool_output_tokens":0,"output_tokens_per_turn":[],
                "tool_output_tokens_per_turn":[]},"total_tokens":%s}
                """, usage.prompt(), usage.cached(), usage.written(), usage.output(), usage.total());
        return response(
                choice.reachedLimit() ? "incomplete" : "completed",
                item(part(choice.text(), "null"), "completed"),
                counts,
                result.transferParams());
    }

    private void event(String name, String fields) {
        String type = "response." + name;
        reply.event(type, "{" + fields + ",\"sequence_number\":" + sequenceNumber++ + ",\"type\":\"" + type + "\"}");
    }

    private String response(String status, String output, @Nullable String usage, @Nullable Object transferParams) {
        String incomplete = status.equals("incomplete") ? "{\"reason\":\"max_output_tokens\"}" : "null";
        int limit = request.outputLimit(request.prompts().get(0));
        return json("""
                {"id":"resp_%s","created_at":%s,"incomplete_details":%s,"instructions":null,"metadata":null,
                "model":%s,"object":"response","output":[%s],"parallel_tool_calls":true,"temperature":1.0,
                "tool_choice":"none","tools":[],"top_p":1.0,"background":false,"max_output_tokens":%s,
                "max_tool_calls":null,"previous_response_id":null,"prompt":null,"reasoning":null,
                "service_tier":"auto","status":"%s","text":null,"top_logprobs":null,"truncation":"disabled",
                "usage":%s,"user":null,"presence_penalty":0.0,"frequency_penalty":0.0,"kv_transfer_params":%s,
                "ec_transfer_params":null,"input_messages":null,"output_messages":null}
                """, id, created, incomplete, model, output, limit, status, usage, transferParams);
    }

    private String item(String content, String status) {
        return json("""
                {"id":"msg_%s","content":[%s],"role":"assistant","status":"%s","type":"message","phase":null}
                """, id, content, status);
    }

    private static String part(String text, String logprobs) {
        return json("""
                {"annotations":[],"text":"%s","type":"output_text","logprobs":%s}
                """, text, logprobs);
    }
}
