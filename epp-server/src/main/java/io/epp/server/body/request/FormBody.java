package io.epp.server.body.request;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import java.util.Arrays;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A {@code multipart/form-data} body, of which only the field {@code model} is read. The array must not change. */
public final class FormBody {
    private static final Pattern BOUNDARY =
            Pattern.compile("(?i);\\s*boundary=(?:\"([^\"\\r\\n]{1,200})\"|([^;\\s\"]{1,200}))");
    private static final Pattern MODEL_FIELD =
            Pattern.compile("(?im)^content-disposition:[^\\r\\n]*?;\\s*name=(?-i:\"model\"|model(?=\\s*(?:;|$)))");
    private static final byte[] BLANK_LINE = "\r\n\r\n".getBytes(ISO_8859_1);
    private static final int MAX_HEAD_BYTES = 8192;
    private static final int MAX_MODEL_BYTES = 4096;

    private final byte[] body;

    /** Where the value of the last such field lies, since that is the one that engines take. Both are 0 if there is none. */
    private final int from;

    private final int to;

    private FormBody(byte[] body, int from, int to) {
        this.body = body;
        this.from = from;
        this.to = to;
    }

    public static FormBody read(byte[] body, String contentType) throws BadBodyException {
        Matcher named = BOUNDARY.matcher(contentType);
        if (!named.find()) {
            throw new BadBodyException("the multipart content type names no boundary");
        }
        String boundary = "--" + Objects.requireNonNullElse(named.group(1), named.group(2));
        byte[] delimiter = ("\r\n" + boundary).getBytes(ISO_8859_1);
        var form = new FormBody(body, 0, 0);
        int at = indexOf(body, boundary.getBytes(ISO_8859_1), 0, Math.min(body.length, MAX_HEAD_BYTES));
        while (at >= 0) {
            int part = at + boundary.length();
            if (part + 1 < body.length && body[part] == '-' && body[part + 1] == '-') {
                return form;
            }
            int end = indexOf(body, delimiter, part, body.length);
            int headEnd = end < 0 ? -1 : indexOf(body, BLANK_LINE, part, Math.min(end, part + MAX_HEAD_BYTES));
            if (headEnd >= 0
                    && MODEL_FIELD
                            .matcher(new String(body, part, headEnd - part, ISO_8859_1))
                            .find()) {
                form = new FormBody(body, headEnd + BLANK_LINE.length, end);
            }
            at = headEnd < 0 ? -1 : end + 2;
        }
        throw new BadBodyException("the multipart body is cut short or malformed, so its model cannot be read");
    }

    /** No pattern here can overlap itself far, so the search is linear. */
    private static int indexOf(byte[] bytes, byte[] pattern, int from, int to) {
        for (int at = from; at <= to - pattern.length; at++) {
            if (bytes[at] == pattern[0] && Arrays.equals(bytes, at, at + pattern.length, pattern, 0, pattern.length)) {
                return at;
            }
        }
        return -1;
    }

    public boolean namesModel() {
        return from > 0;
    }

    /** Empty if it names none. */
    public String model() {
        return new String(body, from, Math.min(to - from, MAX_MODEL_BYTES), UTF_8);
    }

    /** The body with only that value replaced. The result shares the body's array. */
    public ByteString withModel(String target) {
        ByteString original = UnsafeByteOperations.unsafeWrap(body);
        return original.substring(0, from)
                .concat(ByteString.copyFromUtf8(target))
                .concat(original.substring(to));
    }

    /** What the scheduler is told of it. */
    public ParsedBody asParsed() {
        return new ParsedBody(new Request(model(), "", Prompt.EMPTY, false), body, Fields.NONE);
    }
}
