package io.epp.sim.load;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.sim.pod.SimulatedPod;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaders;
import java.io.ByteArrayOutputStream;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.MissingNode;

/** The client's view of one response. A chunk is only copied; the body is read once, at its end. */
final class ResponseReader implements ResponseListener {
    private static final String DATA = "data: ";
    private static final int MAX_MESSAGE_CHARS = 300;

    private final CompletableFuture<RequestResult> result = new CompletableFuture<>();
    private final ByteArrayOutputStream body = new ByteArrayOutputStream();
    private final Clock clock;
    private final long sentAt;
    private @Nullable Address endpoint;
    private @Nullable Duration timeToFirstToken;
    private int status;
    private boolean streamed;

    /** The request counts as sent now. */
    ResponseReader(Clock clock) {
        this.clock = clock;
        sentAt = clock.nanos();
    }

    CompletableFuture<RequestResult> result() {
        return result;
    }

    void routedTo(Address destination) {
        endpoint = destination;
    }

    @Override
    public void onHeaders(int status, HttpHeaders headers) {
        this.status = status;
        streamed = headers.get(HttpHeaderNames.CONTENT_TYPE, "").startsWith("text/event-stream");
        String servedBy = headers.get(SimulatedPod.ENDPOINT_HEADER);
        if (servedBy != null) {
            endpoint = Address.parse(servedBy);
        }
    }

    @Override
    public void onChunk(byte[] bytes, boolean last) {
        if (streamed && timeToFirstToken == null && bytes.length > 0) {
            timeToFirstToken = Duration.ofNanos(clock.nanos() - sentAt);
        }
        body.writeBytes(bytes);
        if (last) {
            finish(body.toString(UTF_8).strip());
        }
    }

    @Override
    public void onFailure(String cause) {
        result.complete(RequestResult.failed(endpoint, status, cause));
    }

    private void finish(String text) {
        if (status != 200) {
            onFailure("HTTP " + status + (text.isEmpty() ? "" : ": " + errorMessage(text)));
            return;
        }
        if (streamed && !text.endsWith(DATA + "[DONE]")) {
            onFailure("the event stream ended without [DONE]");
            return;
        }
        JsonNode last = parse(streamed ? lastEventBeforeDone(text) : text);
        if (!last.isObject()) {
            onFailure("the answer is not a JSON object");
            return;
        }
        result.complete(new RequestResult(
                endpoint,
                status,
                null,
                timeToFirstToken,
                last.at("/usage/prompt_tokens").asInt(0),
                last.at("/usage/prompt_tokens_details/cached_tokens").asInt(0)));
    }

    private static String lastEventBeforeDone(String events) {
        int done = events.lastIndexOf(DATA);
        int start = events.lastIndexOf("\n" + DATA, done - 2) + 1;
        return start < done ? events.substring(start + DATA.length(), done) : "";
    }

    /** The message of an OpenAI error, or else the text itself, on one short line. */
    private static String errorMessage(String text) {
        String message = parse(text).at("/error/message").stringValue(text);
        return message.substring(0, Math.min(message.length(), MAX_MESSAGE_CHARS))
                .replaceAll("\\s+", " ");
    }

    private static JsonNode parse(String json) {
        try {
            return JsonMapper.shared().readTree(json);
        } catch (JacksonException e) {
            return MissingNode.getInstance();
        }
    }
}
