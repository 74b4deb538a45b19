package io.epp.server.body.request;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.dynatrace.hash4j.hashing.HashStream64;
import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A value within valid JSON, which is read only as far as a question needs. The array must not change. */
final class JsonValue {
    /** Stands for a member that is missing or null. */
    static final JsonValue ABSENT = new JsonValue(new JsonText("null".getBytes(UTF_8)), 0);

    private static final Set<String> ONE = Set.of("1", "1.0", "\"1\"");
    private static final Set<String> OFF = Set.of("null", "false", "0");

    /** No number or word that is compared is longer. */
    private static final int MAX_SPELLING_BYTES = 32;

    private final JsonText text;
    private final byte[] json;
    private final int start;

    JsonValue(JsonText text, int start) {
        this.text = text;
        json = text.bytes();
        this.start = start;
    }

    boolean isPresent() {
        return json[start] != 'n';
    }

    boolean isArray() {
        return json[start] == '[';
    }

    boolean isString() {
        return json[start] == '"';
    }

    /** Engines also take "true", 1 and "yes" for true, so only the plain ways to say no count as off. */
    boolean isOn() {
        return !OFF.contains(spelling());
    }

    /** For a count whose default is 1. Engines also take "2" and 2.0 for 2, so any unusual spelling counts. */
    boolean mayExceedOne() {
        return isPresent() && !ONE.contains(spelling());
    }

    /** Whether it is given as anything but a plain number from 0 up. */
    boolean mayBeNegative() {
        return isPresent() && (json[start] < '0' || json[start] > '9');
    }

    /** A string's text, bounded in length; empty for any other value. */
    String text() {
        return isString() ? BoundedText.of(json, start) : "";
    }

    /** A short value as it was written; the start of a longer one. */
    String spelling() {
        int limit = Math.min(json.length, start + MAX_SPELLING_BYTES);
        int end = start;
        while (end < limit && json[end] > ' ' && !JsonText.isSeparator(json[end])) {
            end++;
        }
        return new String(json, start, end - start, UTF_8);
    }

    /** Null unless it is an object. */
    @Nullable
    JsonObject object() {
        return json[start] == '{' ? new JsonObject(text, start, end(), start, null) : null;
    }

    /** {@link #ABSENT} unless this is an object with that member. */
    JsonValue member(Key key) {
        JsonObject object = object();
        return object == null ? ABSENT : object.value(key.jsonName());
    }

    /** The elements of an array, found one by one as the stream is read. Any other value has none. */
    Stream<JsonValue> elements() {
        return Stream.iterate(
                isArray() ? elementAfter(start) : null, Objects::nonNull, value -> elementAfter(value.end()));
    }

    ByteString bytes() {
        return UnsafeByteOperations.unsafeWrap(json, start, end() - start);
    }

    /** Hashes the value as it was written, and its length, without copying it. */
    void addTo(HashStream64 hash) {
        int length = end() - start;
        hash.putBytes(json, start, length).putInt(length);
    }

    /** The offset of the value's first byte. */
    int start() {
        return start;
    }

    private int end() {
        return text.afterValue(start);
    }

    private @Nullable JsonValue elementAfter(int separator) {
        int next = json[separator] == ']' ? separator : text.skipSpace(separator + 1);
        return json[next] == ']' ? null : new JsonValue(text, next);
    }
}
