package io.epp.server.body.response;

import static java.nio.charset.StandardCharsets.US_ASCII;

import io.epp.server.body.ByteSink;
import java.io.ByteArrayOutputStream;
import java.util.Arrays;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.databind.json.JsonMapper;

/**
 * Finds how an event stream ends: with its last event, with an error event, or with neither. It looks only at the start of
 * each line, and keeps no more unless that shows an error. For one thread; it never throws.
 */
public final class StreamEnd implements ByteSink {
    /** Whose fault an error event says it is. */
    public enum Fault {
        CLIENT,
        BUSY,
        SERVER
    }

    private static final int HEAD_BYTES = 48;
    private static final int MAX_ERROR_BYTES = 4096;

    // These starts of lines are spelled without white space.
    private static final byte[][] LAST = starts(
            "data:[DONE]",
            "event:message_stop",
            "event:response.completed",
            "event:response.incomplete",
            "data:{\"type\":\"message_stop\"",
            "data:{\"type\":\"response.completed\"",
            "data:{\"type\":\"response.incomplete\"");
    private static final byte[][] ERROR_NAMES = starts("event:error", "event:response.failed");
    private static final byte[][] ERROR_DATA = starts(
            "data:{\"error\":{",
            "data:{\"error\":\"",
            "data:{\"object\":\"error\"",
            "data:{\"type\":\"error\"",
            "data:{\"type\":\"response.failed\"");
    private static final byte[][] DATA = starts("data:");
    private static final Pattern CLIENT_WORDS = Pattern.compile(
            "(?i)invalid|bad_?request|not_?found|not_?implemented|authentication|permission|too_large|context_length");
    private static final Pattern BUSY_WORDS = Pattern.compile("(?i)overloaded|rate_?limit");

    private final byte[] head = new byte[HEAD_BYTES];
    private int headLength;
    private boolean isClassified;

    /** The data of an error event, while its line lasts. */
    private @Nullable ByteArrayOutputStream error;

    private boolean namedError;
    private boolean hasLastEvent;
    private int events;
    private @Nullable Fault fault;

    /** Whether the stream has had the event that closes a sound answer. */
    public boolean hasLastEvent() {
        return hasLastEvent;
    }

    /** How many lines of data there have been before the last event. */
    public int events() {
        return events;
    }

    /** Null unless there has been an error event. */
    public @Nullable Fault fault() {
        return fault;
    }

    @Override
    public void write(byte[] bytes, int offset, int length) {
        int end = offset + length;
        for (int at = offset; at < end; at++) {
            int lineEnd = EventStreamDecoder.lineEnd(bytes, at, end);
            for (; at < lineEnd && !isClassified; at++) {
                if (bytes[at] != ' ') {
                    head[headLength++] = bytes[at];
                }
                if (headLength == HEAD_BYTES) {
                    classify();
                }
            }
            if (error != null) {
                error.write(bytes, at, Math.min(lineEnd - at, MAX_ERROR_BYTES - error.size()));
            }
            if (lineEnd < end) {
                endLine();
            }
            at = lineEnd;
        }
    }

    /** The body has ended, which also ends its last line. */
    public void finish() {
        endLine();
        if (namedError && fault == null) {
            fault = Fault.SERVER;
        }
    }

    private void endLine() {
        if (!isClassified && headLength > 0) {
            classify();
        }
        if (error != null && fault == null) {
            fault = faultIn(error.toByteArray());
        }
        error = null;
        headLength = 0;
        isClassified = false;
    }

    private void classify() {
        isClassified = true;
        if (startsWith(ERROR_DATA) || (namedError && startsWith(DATA))) {
            error = new ByteArrayOutputStream();
            error.write(head, DATA[0].length, headLength - DATA[0].length);
        } else {
            hasLastEvent |= startsWith(LAST);
            namedError |= startsWith(ERROR_NAMES);
            events += !hasLastEvent && startsWith(DATA) ? 1 : 0;
        }
    }

    private boolean startsWith(byte[][] starts) {
        for (byte[] start : starts) {
            int last = start.length - 1;
            if (last < headLength && head[last] == start[last] && Arrays.equals(head, 0, last, start, 0, last)) {
                return true;
            }
        }
        return false;
    }

    /** A numeric code decides, and else the words of a type or a code. An error that names no cause is the server's. */
    private static Fault faultIn(byte[] data) {
        Fault named = Fault.SERVER;
        try (JsonParser json = JsonMapper.shared().createParser(data)) {
            for (JsonToken token = json.nextToken(); token != null; token = json.nextToken()) {
                if (token.isScalarValue() && ("code".equals(json.currentName()) || "type".equals(json.currentName()))) {
                    String value = json.getString();
                    if (value.matches("[45]\\d\\d")) {
                        return faultOf(Integer.parseInt(value));
                    }
                    named = CLIENT_WORDS.matcher(value).find()
                            ? Fault.CLIENT
                            : BUSY_WORDS.matcher(value).find() ? Fault.BUSY : named;
                }
            }
        } catch (JacksonException cutShort) {
            return named;
        }
        return named;
    }

    /** Whose fault a status of 400 or more is. With 501 an engine says that it lacks a feature which the client asked for. */
    public static Fault faultOf(long status) {
        if (status == 429 || status == 503) {
            return Fault.BUSY;
        }
        return status < 500 || status == 501 ? Fault.CLIENT : Fault.SERVER;
    }

    private static byte[][] starts(String... texts) {
        return Stream.of(texts).map(text -> text.getBytes(US_ASCII)).toArray(byte[][]::new);
    }
}
