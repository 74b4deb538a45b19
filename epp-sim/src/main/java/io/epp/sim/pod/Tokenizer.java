package io.epp.sim.pod;

import static io.epp.sim.pod.ApiError.badRequest;
import static java.nio.charset.StandardCharsets.UTF_8;

import io.epp.scheduling.api.Prompt;
import java.util.ArrayList;
import java.util.List;
import tools.jackson.databind.JsonNode;

/** Turns the prompt fields of a body into block hashes, at four bytes of text a token. */
final class Tokenizer {
    private static final int MAX_BATCH = 1024;
    /** An image, sound or video costs this much whatever its size in the body. */
    private static final int MEDIA_TOKENS = 256;

    private Tokenizer() {}

    /** One sequence for a string or an array of token ids; one each for an array of those. */
    static List<Prompt.Sequence> completions(JsonNode body) throws ApiError {
        JsonNode prompt = body.path("prompt");
        if (!prompt.isArray() || prompt.isEmpty() || prompt.path(0).isNumber()) {
            return List.of(completion(prompt));
        }
        if (prompt.size() > MAX_BATCH) {
            throw badRequest("prompt", "A batch may hold " + MAX_BATCH + " prompts, got " + prompt.size() + ".");
        }
        var batch = new ArrayList<Prompt.Sequence>();
        for (JsonNode member : prompt) {
            batch.add(completion(member));
        }
        return batch;
    }

    /** Applies a minimal chat template, under which each turn of a conversation extends the one before. */
    static Prompt.Sequence chat(JsonNode body) throws ApiError {
        JsonNode messages = body.path("messages");
        if (!messages.isArray() || messages.isEmpty()) {
            throw badRequest("messages", "messages must be a non-empty array.");
        }
        var tokens = new Prompt.Builder();
        addJson(body.path("tools"), tokens);
        for (JsonNode message : messages) {
            if (!message.path("role").isString()) {
                throw badRequest("messages", "Every message needs a role.");
            }
            addText("<" + message.path("role").stringValue() + ">", tokens);
            addContent(message.path("content"), tokens);
            addJson(message.path("tool_calls"), tokens);
        }
        addText("<assistant>", tokens);
        return tokens.build().sequences().get(0);
    }

    private static Prompt.Sequence completion(JsonNode prompt) throws ApiError {
        var tokens = new Prompt.Builder();
        if (prompt.isString()) {
            addText(prompt.stringValue(), tokens);
        } else if (prompt.isArray() && prompt.valueStream().allMatch(id -> id.isInt() && id.intValue() >= 0)) {
            prompt.forEach(id -> tokens.token(id.intValue()));
        }
        List<Prompt.Sequence> sequences = tokens.build().sequences();
        if (sequences.isEmpty()) {
            throw badRequest(
                    "prompt", "prompt must be a non-empty string or array of token ids, or an array of those.");
        }
        return sequences.get(0);
    }

    private static void addContent(JsonNode content, Prompt.Builder tokens) throws ApiError {
        if (content.isString()) {
            addText(content.stringValue(), tokens);
        } else if (content.isArray()) {
            content.forEach(part -> addPart(part, tokens));
        } else if (!content.isNull() && !content.isMissingNode()) {
            throw badRequest("messages", "A message's content must be a string or an array of parts.");
        }
    }

    private static void addPart(JsonNode part, Prompt.Builder tokens) {
        JsonNode text = part.isString() ? part : part.path("text");
        if (text.isString()) {
            addText(text.stringValue(), tokens);
            return;
        }
        int identity = part.hashCode();
        for (int i = 0; i < MEDIA_TOKENS; i++) {
            tokens.token(identity);
        }
    }

    private static void addJson(JsonNode value, Prompt.Builder tokens) {
        if (!value.isEmpty()) {
            addText(value.toString(), tokens);
        }
    }

    private static void addText(String text, Prompt.Builder tokens) {
        byte[] bytes = text.getBytes(UTF_8);
        tokens.text(bytes, 0, bytes.length);
    }
}
