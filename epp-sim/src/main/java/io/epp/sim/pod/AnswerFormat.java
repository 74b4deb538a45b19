package io.epp.sim.pod;

import java.util.List;
import java.util.Locale;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * Writes one answer in the shape of its API. Only the model's name needs escaping, so the formats join strings, which
 * keeps a simulated engine cheap under load.
 */
abstract class AnswerFormat {
    private static final AtomicLong IDS = new AtomicLong();

    /** The reason is {@code stop} or {@code length}. */
    record Choice(String text, String finishReason) {
        boolean reachedLimit() {
            return finishReason.equals("length");
        }
    }

    /** Of the prompt's tokens, {@code cached} were read from the cache and {@code written} were added to it. */
    record Usage(long prompt, long cached, long written, long output) {
        long total() {
            return prompt + output;
        }
    }

    record Result(
            List<Choice> choices, Usage usage, @Nullable JsonNode transferParams) {}

    final GenerationRequest request;
    final Reply reply;
    final long id = IDS.incrementAndGet();
    /** As a JSON string. */
    final String model;

    AnswerFormat(GenerationRequest request, Reply reply) {
        this.request = request;
        this.reply = reply;
        model = JsonMapper.shared().writeValueAsString(request.model());
    }

    static AnswerFormat of(GenerationRequest request, Reply reply) {
        return switch (request.api()) {
            case CHAT, COMPLETIONS -> new CompletionFormat(request, reply);
            case MESSAGES -> new MessagesFormat(request, reply);
            case RESPONSES -> new ResponsesFormat(request, reply);
        };
    }

    /** Sends the events that come before the prefill. */
    void beginStream() {}

    /** Sends the events that come after the prefill, just before the choice's first text. */
    abstract void beginChoice(int index);

    /** The choice's last text comes with a reason. */
    abstract void streamText(int index, String text, @Nullable String finishReason);

    abstract void endStream(Result result);

    /** Ends a stream whose engine has died. */
    abstract void failStream(ApiError error);

    /** The body of an answer that is not streamed. */
    abstract String whole(Result result);

    /** Fills in a template whose lines are joined. */
    @SuppressWarnings("AnnotateFormatMethod") // The template is not the format until its line breaks are gone.
    static String json(String template, @Nullable Object... values) {
        return String.format(Locale.ROOT, template.replace("\n", ""), values);
    }
}
