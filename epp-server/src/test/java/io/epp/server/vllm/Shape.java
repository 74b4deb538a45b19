package io.epp.server.vllm;

import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import tools.jackson.databind.node.ObjectNode;

/**
 * A kind of request, and how a pool with roles must run it.
 *
 * @param edit turns a plain request into one of this kind
 * @param status what the engine itself answers
 */
record Shape(Api api, String name, Run run, int status, boolean streams, Consumer<ObjectNode> edit) {
    private static final AtomicInteger PROMPTS = new AtomicInteger(100);
    private static final int OUTPUT_TOKENS = 4;

    /** A prompt of a little over one block that starts like no other, and whose answer depends on the noun. */
    static String prompt(String noun) {
        return "Note %d. Remember the word \"%s\". Nothing else in this short note is of any use to you. Now repeat it three times: %2$s,"
                .formatted(PROMPTS.incrementAndGet(), noun);
    }

    static ObjectNode plainRequest(Api api, String noun) {
        return api.request(List.of(prompt(noun)), OUTPUT_TOKENS);
    }

    static Shape of(Api api, String name, Run run, Consumer<ObjectNode> edit) {
        return new Shape(api, name, run, 200, true, edit);
    }

    /** A plain request with more fields. */
    static Shape of(Api api, Run run, String fields) {
        return of(api, fields.isEmpty() ? "plain" : fields, run, body -> body.setAll(Json.object(fields)));
    }

    Shape named(String shortName) {
        return new Shape(api, shortName, run, status, streams, edit);
    }

    Shape neverStreamed() {
        return new Shape(api, name, run, status, false, edit);
    }

    Shape refused() {
        return new Shape(api, name, run, 400, false, edit);
    }

    /** Each request has a new prompt, or else a picker would take it for cached on decode and not split it. */
    ObjectNode newRequest(boolean streamed) {
        ObjectNode body = plainRequest(api, "dog");
        edit.accept(body);
        return streamed ? api.streamed(body) : body;
    }

    @Override
    public String toString() {
        return api + " " + name;
    }
}
