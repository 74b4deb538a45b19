package io.epp.server.body.response;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import java.io.ByteArrayOutputStream;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.databind.json.JsonMapper;

/**
 * Tells when a response's first output has come. An event stream may open with comments and with events that only
 * announce the answer, and engines send those before the prefill. Anything of an unknown form counts as output. For one
 * thread; it never throws.
 */
public final class FirstOutput {
    /** The types of event that carry no token, errors included. */
    private static final Set<String> ANNOUNCEMENTS = Set.of(
            "response.created",
            "response.queued",
            "response.in_progress",
            "response.output_item.added",
            "response.content_part.added",
            "response.reasoning_part.added",
            "response.failed",
            "message_start",
            "content_block_start",
            "ping",
            "error");

    private static final List<String> LINE_STARTS = List.of("data:", "event:", ":", "id:", "retry:");

    /** An announcement can echo a whole prompt, so only the start of a line is kept. */
    private static final int MAX_LINE_BYTES = 8192;

    /** Null once there has been output, and for a body that is no plain event stream. */
    private @Nullable ByteArrayOutputStream line;

    private final boolean roleCounts;
    private boolean isAnnouncement;
    private boolean afterCarriageReturn;
    private boolean hasCome;

    /** An empty string stands for an absent header. */
    public FirstOutput(String contentType, String contentEncoding) {
        this(contentType, contentEncoding, false);
    }

    /** @param roleCounts whether a chat's opening chunk counts, since the tokens after it will be hidden */
    public FirstOutput(String contentType, String contentEncoding, boolean roleCounts) {
        this.roleCounts = roleCounts;
        boolean isPlain = contentEncoding.isEmpty() || contentEncoding.equalsIgnoreCase("identity");
        line = isPlain
                        && (contentType.isEmpty()
                                || contentType.toLowerCase(Locale.ROOT).contains("text/event-stream"))
                ? new ByteArrayOutputStream()
                : null;
    }

    public boolean hasCome() {
        return hasCome;
    }

    /** Takes the next bytes of the body, split anywhere, and says whether the first output is among them. */
    public boolean isIn(ByteString chunk) {
        if (hasCome || chunk.isEmpty()) {
            return false;
        }
        hasCome = line == null || scan(chunk, line);
        if (hasCome) {
            line = null;
        }
        return hasCome;
    }

    private boolean scan(ByteString chunk, ByteArrayOutputStream current) {
        for (ByteString.ByteIterator bytes = chunk.iterator(); bytes.hasNext(); ) {
            byte next = bytes.nextByte();
            boolean endsLine = next == '\r' || (next == '\n' && !afterCarriageReturn);
            afterCarriageReturn = next == '\r';
            if (endsLine) {
                if (isOutput(current.toString(UTF_8))) {
                    return true;
                }
                current.reset();
            } else if (next != '\n' && current.size() < MAX_LINE_BYTES) {
                current.write(next);
            }
        }
        String unfinished = current.toString(UTF_8);
        return LINE_STARTS.stream().noneMatch(start -> start.startsWith(unfinished) || unfinished.startsWith(start));
    }

    private boolean isOutput(String whole) {
        if (whole.startsWith("data:")) {
            String data = whole.substring("data:".length()).strip();
            return !isAnnouncement && !data.isEmpty() && !data.equals("[DONE]") && carriesOutput(data);
        }
        if (whole.isEmpty() || whole.startsWith("event:")) {
            isAnnouncement = ANNOUNCEMENTS.contains(
                    whole.substring(whole.indexOf(':') + 1).strip());
            return false;
        }
        return LINE_STARTS.stream().noneMatch(whole::startsWith);
    }

    /** Stops at the first member that decides the question, since the data may have been cut short. */
    private boolean carriesOutput(String data) {
        try (JsonParser json = JsonMapper.shared().createParser(data)) {
            json.nextToken();
            for (String name = json.nextName(); name != null; name = json.nextName()) {
                json.nextToken();
                if (name.equals("type")) {
                    return !ANNOUNCEMENTS.contains(json.getString());
                }
                if (name.equals("error") || name.equals("response")) {
                    return false;
                }
                if (name.equals("choices")) {
                    return roleCounts || anyChoiceHasOutput(json);
                }
                json.skipChildren();
            }
            return true;
        } catch (JacksonException unknownForm) {
            return true;
        }
    }

    /** Any text but the role's is output: a token, a tool's name, or the reason why there will be no token. */
    private static boolean anyChoiceHasOutput(JsonParser json) {
        for (int depth = 1; depth > 0; ) {
            JsonToken token = json.nextToken();
            if (token == null
                    || (token == JsonToken.VALUE_STRING
                            && json.getStringLength() > 0
                            && !"role".equals(json.currentName()))
                    || (token.isNumeric() && json.streamReadContext().inArray())) {
                return true;
            }
            depth += token.isStructStart() ? 1 : token.isStructEnd() ? -1 : 0;
        }
        return false;
    }
}
