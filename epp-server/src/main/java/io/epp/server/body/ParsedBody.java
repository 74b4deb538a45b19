package io.epp.server.body;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.epp.scheduling.api.Request;
import java.util.Map;

/** A request body that has been read. It keeps the bytes alive, so drop it once they are forwarded. */
public final class ParsedBody {
    private final Request request;
    private final byte[] body;
    private final int modelQuote;

    ParsedBody(Request request, byte[] body, int modelQuote) {
        this.request = request;
        this.body = body;
        this.modelQuote = modelQuote;
    }

    public Request request() {
        return request;
    }

    public ByteString bytes() {
        return UnsafeByteOperations.unsafeWrap(body);
    }

    /** Whether the last top-level {@code model} is a string, even an empty one. */
    public boolean namesModel() {
        return modelQuote != Outline.NONE;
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
        ByteString original = bytes();
        return original.substring(0, modelQuote)
                .concat(new JsonString(target).quoted())
                .concat(original.substring(modelEnd()));
    }

    public ByteString withoutModel() {
        return namesModel() ? JsonObject.ofValid(body).edited("model"::equals, Map.of()) : bytes();
    }

    private int modelEnd() {
        int at = modelQuote + 1;
        while (body[at] != '"') {
            at += body[at] == '\\' ? 2 : 1;
        }
        return at + 1;
    }
}
