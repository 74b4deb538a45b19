package io.epp.sim.pod;

import io.epp.sim.workload.Api;
import io.netty.handler.codec.http.HttpResponseStatus;
import java.time.Instant;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Writes the tokens of one request in the OpenAI shapes. Only the model's name needs escaping, so it joins strings. */
final class Answer {
    /** Four bytes each, so that an answer sent back as a prompt has the same length in tokens. */
    private static final List<String> WORDS = List.of("the ", "fox ", "ran ", "far ", "and ", "hid ", "all ", "day ");

    private static final AtomicLong IDS = new AtomicLong();

    private final GenerationRequest request;
    private final Reply reply;
    private final int streamInterval;
    private final @Nullable JsonNode transferParams;
    /** The fields that open the response, or every event of it. */
    private final String opening;
    // By choice.
    private final int[] sentTokens;
    private final String[] wholeChoices;

    private int unfinished;
    private long promptTokens;
    private long cachedTokens;
    private long completionTokens;

    Answer(GenerationRequest request, Reply reply, int streamInterval, @Nullable JsonNode transferParams) {
        this.transferParams = transferParams;
        this.request = request;
        this.reply = reply;
        this.streamInterval = streamInterval;
        unfinished = request.prompts().size();
        sentTokens = new int[unfinished];
        wholeChoices = new String[unfinished];
        boolean chat = request.api() == Api.CHAT;
        String chatObject = request.stream() ? "chat.completion.chunk" : "chat.completion";
        opening = "{\"id\":\"" + (chat ? "chatcmpl-" : "cmpl-") + IDS.incrementAndGet()
                + "\",\"object\":\"" + (chat ? chatObject : "text_completion")
                + "\",\"created\":" + Instant.now().getEpochSecond()
                + ",\"model\":" + JsonMapper.shared().writeValueAsString(request.model());
    }

    void onAdmitted(int prompt, int cached) {
        promptTokens += prompt;
        cachedTokens += cached;
    }

    /** Tokens held back for a slow client cost no memory; they go out together later. */
    void onProgress(int index, int tokens) {
        boolean due = sentTokens[index] == 0 || tokens - sentTokens[index] >= streamInterval;
        if (request.stream() && due && reply.isWritable()) {
            reply.event(object(choice(index, tokens, null), ""));
        }
    }

    void onFinished(int index, OutputPlan plan) {
        completionTokens += plan.tokens();
        String choice = choice(index, plan.tokens(), plan.finishReason());
        if (request.stream()) {
            reply.event(object(choice, ""));
        } else {
            wholeChoices[index] = choice;
        }
        if (--unfinished == 0) {
            end();
        }
    }

    private void end() {
        String usage = ",\"usage\":{\"prompt_tokens\":" + promptTokens
                + ",\"completion_tokens\":" + completionTokens
                + ",\"total_tokens\":" + (promptTokens + completionTokens)
                + ",\"prompt_tokens_details\":{\"cached_tokens\":" + cachedTokens + "}}";
        if (!request.stream()) {
            String transfer = ",\"kv_transfer_params\":" + transferParams;
            reply.json(HttpResponseStatus.OK, object(String.join(",", wholeChoices), usage + transfer));
            return;
        }
        if (request.includeUsage()) {
            reply.event(object("", usage));
        }
        reply.endEvents();
    }

    private String object(String choices, String closingFields) {
        return opening + ",\"choices\":[" + choices + "]" + closingFields + "}";
    }

    /** The choice with its unsent tokens up to that count, which then count as sent. */
    private String choice(int index, int tokens, @Nullable String finishReason) {
        var json = new StringBuilder("{\"index\":").append(index);
        boolean chat = request.api() == Api.CHAT;
        if (chat) {
            json.append(request.stream() ? ",\"delta\":{" : ",\"message\":{")
                    .append(sentTokens[index] == 0 ? "\"role\":\"assistant\"," : "");
        }
        json.append(chat ? "\"content\":\"" : ",\"text\":\"");
        while (sentTokens[index] < tokens) {
            json.append(WORDS.get(sentTokens[index]++ % WORDS.size()));
        }
        return json.append(chat ? "\"}" : "\"")
                .append(",\"logprobs\":null,\"finish_reason\":")
                .append(finishReason == null ? "null" : "\"" + finishReason + "\"")
                .append('}')
                .toString();
    }
}
