package io.epp.server.body.request;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.epp.server.body.Pieces;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiPredicate;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** An object within valid JSON, whose members can be dropped or added while all other bytes stay as they are. */
public final class JsonObject {
    static final JsonObject EMPTY = new JsonObject(new JsonText("{}".getBytes(UTF_8)), 0, 2, 0, null);

    /** No name that is looked for is longer, even with every character escaped. */
    private static final int MAX_NAME_BYTES = 256;

    /** A member runs from after the brace or comma before it, to the comma or brace after it. */
    private record Member(String name, int start, int valueStart, int end) {}

    private final JsonText text;
    private final byte[] json;
    private final int start;
    private final int end;
    private final int brace;

    /** Null unless they were found while the object was parsed or written. */
    private final @Nullable Fields knownFields;

    JsonObject(JsonText text, int start, int end, int brace, @Nullable Fields knownFields) {
        this.text = text;
        json = text.bytes();
        this.start = start;
        this.end = end;
        this.brace = brace;
        this.knownFields = knownFields;
    }

    /** The whole of the text that those fields were found in, which must be an object. */
    static JsonObject rootOf(Fields fields) {
        byte[] json = fields.text().bytes();
        int brace = 0;
        while (json[brace] != '{') {
            brace++;
        }
        return new JsonObject(fields.text(), 0, json.length, brace, fields);
    }

    public ByteString bytes() {
        return slice(start, end);
    }

    /** Null unless the last member of that name is an object. */
    public @Nullable JsonObject object(String name) {
        return value(name).object();
    }

    /** The last member of that name. */
    JsonValue value(String name) {
        Member member = last(name::equals);
        return member == null ? JsonValue.ABSENT : new JsonValue(text, member.valueStart);
    }

    /** The members that have a {@link Key}. */
    public Fields fields() {
        if (knownFields != null) {
            return knownFields;
        }
        int[] offsets = new int[Key.COUNT];
        for (Member member = memberAfter(brace); member != null; member = memberAfter(member.end)) {
            offsets[Key.of(member.name).index()] = member.valueStart;
        }
        return fields(text, offsets);
    }

    /** Whether the test holds for any member, given its name and value. */
    boolean anyMember(BiPredicate<String, JsonValue> test) {
        for (Member member = memberAfter(brace); member != null; member = memberAfter(member.end)) {
            if (test.test(member.name, new JsonValue(text, member.valueStart))) {
                return true;
            }
        }
        return false;
    }

    public boolean isTrue(String name) {
        Member member = last(name::equals);
        return member != null && json[member.valueStart] == 't';
    }

    /** Whether the last member of that name is spelt exactly so. */
    public boolean holds(String name, String value) {
        Member member = last(name::equals);
        return member != null
                && slice(member.valueStart, member.end).toStringUtf8().strip().equals(value);
    }

    public boolean has(Predicate<String> name) {
        return last(name) != null;
    }

    /**
     * Drops the members that match or that are set, then appends the latter. A name to set must need no escape, and its
     * value must not start with white space. The result shares this object's array.
     */
    public ByteString edited(Predicate<String> drop, Map<String, ByteString> set) {
        var pieces = new Pieces();
        splice(drop, set, pieces::add);
        return pieces.toByteString();
    }

    /** Does the same into one new array of the exact size, and notes where each field lands, so that it need not be parsed again. */
    JsonObject editedObject(Predicate<String> drop, Map<String, ByteString> set) {
        int[] size = {0};
        splice(drop, set, piece -> size[0] += piece.size());
        byte[] copy = new byte[size[0]];
        var out = ByteBuffer.wrap(copy);
        int[] offsets = splice(drop, set, piece -> piece.copyTo(out));
        return rootOf(fields(new JsonText(copy), offsets));
    }

    /** Gives out the edited object, with each run of kept members as one piece. Returns the offsets of its fields. */
    private int[] splice(Predicate<String> drop, Map<String, ByteString> set, Consumer<ByteString> out) {
        int[] offsets = new int[Key.COUNT];
        int written = 0;
        int runStart = start;
        int runEnd = brace + 1;
        boolean isEmpty = true;
        int close = text.skipSpace(brace + 1);
        for (Member member = memberAfter(brace); member != null; member = memberAfter(member.end)) {
            if (!drop.test(member.name) && !set.containsKey(member.name)) {
                int from = isEmpty ? member.start : member.start - 1;
                if (from != runEnd) {
                    out.accept(slice(runStart, runEnd));
                    written += runEnd - runStart;
                    runStart = from;
                }
                runEnd = member.end;
                isEmpty = false;
                offsets[Key.of(member.name).index()] = written + member.valueStart - runStart;
            }
            close = member.end;
        }
        out.accept(slice(runStart, runEnd));
        written += runEnd - runStart;
        for (Map.Entry<String, ByteString> member : new TreeMap<>(set).entrySet()) {
            ByteString name = ByteString.copyFromUtf8((isEmpty ? "\"" : ",\"") + member.getKey() + "\":");
            out.accept(name);
            out.accept(member.getValue());
            offsets[Key.of(member.getKey()).index()] = written + name.size();
            written += name.size() + member.getValue().size();
            isEmpty = false;
        }
        out.accept(slice(close, end));
        return offsets;
    }

    private Fields fields(JsonText in, int[] offsets) {
        return new Fields(in, offsets, knownFields == null ? Set.of() : knownFields.keysAtAnyDepth());
    }

    private @Nullable Member last(Predicate<String> name) {
        Member found = null;
        for (Member member = memberAfter(brace); member != null; member = memberAfter(member.end)) {
            if (name.test(member.name)) {
                found = member;
            }
        }
        return found;
    }

    private @Nullable Member memberAfter(int separator) {
        int quote = json[separator] == '}' ? separator : text.skipSpace(separator + 1);
        if (json[quote] != '"') {
            return null;
        }
        int afterName = text.afterString(quote);
        int valueStart = text.skipSpace(text.skipSpace(afterName) + 1);
        return new Member(nameAt(quote, afterName - quote), separator + 1, valueStart, text.afterValue(valueStart));
    }

    private String nameAt(int quote, int length) {
        if (length > MAX_NAME_BYTES) {
            return "";
        }
        String spelt = new String(json, quote + 1, length - 2, UTF_8);
        if (spelt.indexOf('\\') < 0) {
            return spelt;
        }
        // Every name that is looked for is of plain letters, which have no escape but the one by number.
        return spelt.contains("\\u") ? BoundedText.of(json, quote) : "";
    }

    private ByteString slice(int from, int to) {
        return UnsafeByteOperations.unsafeWrap(json, from, to - from);
    }
}
