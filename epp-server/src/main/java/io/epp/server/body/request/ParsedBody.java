package io.epp.server.body.request;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.epp.scheduling.api.Request;
import io.epp.server.body.JsonString;
import java.util.Map;

/** A request body that has been read. It keeps the bytes alive, so drop it once they are forwarded. */
public final class ParsedBody {
    private final Request request;
    private final byte[] body;
    private final Fields fields;

    ParsedBody(Request request, byte[] body, Fields fields) {
        this.fields = fields;
        this.request = request;
        this.body = body;
    }

    public Request request() {
        return request;
    }

    public Fields fields() {
        return fields;
    }

    /** Whether the client has asked not to be sent the reasoning, which may come long before any other output. */
    public boolean hidesReasoning() {
        return fields.has(Key.INCLUDE_REASONING)
                && !fields.get(Key.INCLUDE_REASONING).isOn();
    }

    /** Empty if it continues none. */
    public String previousResponseId() {
        return fields.get(Key.PREVIOUS_RESPONSE_ID).text();
    }

    /** The adapter that SGLang's {@code lora_path} names; empty if there is none. */
    public String adapterPath() {
        return fields.get(Key.LORA_PATH).text();
    }

    /**
     * The body without those fields. It must have some, and so be an object. The request stays the same, because none
     * of them is part of a prompt.
     */
    public ParsedBody without(SteeringFields steering) {
        Fields rest = steering.removedFrom(object()).fields();
        return new ParsedBody(request, rest.text().bytes(), rest);
    }

    public ByteString bytes() {
        return UnsafeByteOperations.unsafeWrap(body);
    }

    /** Whether the last top-level {@code model} is a string, even an empty one. */
    public boolean namesModel() {
        return fields.get(Key.MODEL).isString();
    }

    /**
     * The body with only that string replaced. The result shares the body's array.
     *
     * @throws IllegalStateException unless it {@link #namesModel}
     */
    public ByteString withModel(String target) {
        if (!namesModel()) {
            throw new IllegalStateException("the body has no model to replace");
        }
        int modelQuote = fields.get(Key.MODEL).start();
        ByteString original = bytes();
        return original.substring(0, modelQuote)
                .concat(new JsonString(target).quoted())
                .concat(original.substring(fields.text().afterString(modelQuote)));
    }

    /** The body must be an object, as it is if it has a prompt or any field. */
    JsonObject object() {
        return JsonObject.rootOf(fields);
    }

    public ByteString withoutModel() {
        return namesModel() ? object().edited("model"::equals, Map.of()) : bytes();
    }
}
