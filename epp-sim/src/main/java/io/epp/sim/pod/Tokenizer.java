package io.epp.sim.pod;

import static io.epp.sim.pod.ApiError.badRequest;

import com.dynatrace.hash4j.hashing.Hashing;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;

/** Turns the prompt fields of a body into token ids, at four bytes of text a token. */
final class Tokenizer {
    private static final int MAX_BATCH = 1024;

    private Tokenizer() {}

    /** One prompt for a string or an array of token ids; one each for an array of those. */
    static List<Tokenized> completions(JsonNode body) throws ApiError {
        JsonNode prompt = body.path("prompt");
        if (!prompt.isArray() || prompt.isEmpty() || prompt.path(0).isNumber()) {
            return List.of(completion(prompt));
        }
        if (prompt.size() > MAX_BATCH) {
            throw badRequest("prompt", "A batch may hold " + MAX_BATCH + " prompts, got " + prompt.size() + ".");
        }
        var batch = new ArrayList<Tokenized>();
        for (JsonNode member : prompt) {
            batch.add(completion(member));
        }
        return batch;
    }

    /** Applies a minimal chat template, under which each turn of a conversation extends the one before. */
    static Tokenized chat(JsonNode body) throws ApiError {
        JsonNode messages = body.path("messages");
        if (!messages.isArray() || messages.isEmpty()) {
            throw badRequest("messages", "messages must be a non-empty array.");
        }
        var tokens = new Tokenized();
        addJson(body.path("tools"), tokens);
        for (JsonNode message : messages) {
            if (!message.path("role").isString()) {
                throw badRequest("messages", "Every message needs a role.");
            }
            tokens.addText("<" + message.path("role").stringValue() + ">");
            addContent(message.path("content"), tokens);
            addJson(message.path("tool_calls"), tokens);
        }
        if (JsonBody.flag(body, "add_generation_prompt", true)) {
            tokens.addText("<assistant>");
        }
        return tokens;
    }

    private static Tokenized completion(JsonNode prompt) throws ApiError {
        var tokens = new Tokenized();
        if (prompt.isString()) {
            tokens.addText(prompt.stringValue());
        } else if (prompt.isArray() && prompt.valueStream().allMatch(id -> id.isInt() && id.intValue() >= 0)) {
            for (JsonNode id : prompt) {
                tokens.addToken(id.intValue());
            }
        }
        if (tokens.length() == 0) {
            throw badRequest(
                    "prompt", "prompt must be a non-empty string or array of token ids, or an array of those.");
        }
        return tokens;
    }

    private static void addContent(JsonNode content, Tokenized tokens) throws ApiError {
        if (content.isString()) {
            tokens.addText(content.stringValue());
        } else if (content.isArray()) {
            for (JsonNode part : content) {
                addPart(part, tokens);
            }
        } else if (!content.isNull() && !content.isMissingNode()) {
            throw badRequest("messages", "A message's content must be a string or an array of parts.");
        }
    }

    private static void addPart(JsonNode part, Tokenized tokens) throws ApiError {
        JsonNode text = part.isString() ? part : part.path("text");
        if (text.isString()) {
            tokens.addText(text.stringValue());
            return;
        }
        String type = part.path("type").stringValue("");
        tokens.addMedia(
                Stream.of("audio", "video").filter(type::contains).findFirst().orElse("image"),
                HexFormat.of().toHexDigits(Hashing.xxh3_64().hashCharsToLong(part.toString())));
    }

    private static void addJson(JsonNode value, Tokenized tokens) throws ApiError {
        if (!value.isEmpty()) {
            tokens.addText(value.toString());
        }
    }
}
