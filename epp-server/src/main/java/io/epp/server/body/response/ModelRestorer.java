package io.epp.server.body.response;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import io.epp.server.body.request.BoundedText;
import java.util.Locale;

/** Gives one response the model name that its client asked for, in constant memory. For one thread; never throws. */
public interface ModelRestorer {
    /**
     * The response passes unchanged if its content type is neither JSON nor an event stream, or if the client's name
     * is over 512 bytes: a request keeps only the start of such a name, and every event would repeat it.
     *
     * @param clientModel the model of the parsed request
     * @param contentType empty if absent; {@code streamRequested} then decides the format
     */
    static ModelRestorer of(String target, String clientModel, String contentType, boolean streamRequested) {
        String type = contentType.toLowerCase(Locale.ROOT);
        boolean events = type.isEmpty() ? streamRequested : type.contains("text/event-stream");
        boolean readable = events || type.isEmpty() || type.contains("json");
        boolean wholeName = clientModel.getBytes(UTF_8).length <= BoundedText.MAX_BYTES;
        return readable && wholeName ? new ResponseModelRestorer(target, clientModel, events) : chunk -> chunk;
    }

    /**
     * Takes the next bytes of the body, split anywhere, and returns those to send, which may be none or share the
     * chunk's memory. It holds back only an unfinished model value that could still be the target.
     */
    ByteString accept(ByteString chunk);

    /** What was held back, to be sent last. It is empty unless the body ended inside a model value. */
    default ByteString finish() {
        return ByteString.EMPTY;
    }
}
