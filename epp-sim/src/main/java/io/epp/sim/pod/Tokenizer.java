package io.epp.sim.pod;

import static io.epp.sim.pod.ApiError.badRequest;

import java.util.ArrayList;
import java.util.List;
import tools.jackson.databind.JsonNode;

/** Turns the prompt of a completion into token ids, at four bytes of text a token. */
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
}
