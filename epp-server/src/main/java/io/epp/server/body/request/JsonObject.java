package io.epp.server.body.request;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import java.io.ByteArrayOutputStream;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.BiPredicate;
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
     * value must not start with white space.
     */
    public ByteString edited(Predicate<String> drop, Map<String, ByteString> set) {
        return editedObject(drop, set).bytes();
    }

    /** Does the same, and notes where each field lands, so that the result need not be parsed or walked again. */
    JsonObject editedObject(Predicate<String> drop, Map<String, ByteString> set) {
        // One copy: a piece for each run of kept members would take many times the size of a body that alternates.
        var out = new ByteArrayOutputStream(end - start + 256);
        int[] offsets = new int[Key.COUNT];
        out.write(json, start, brace + 1 - start);
        int empty = out.size();
        int close = text.skipSpace(brace + 1);
        for (Member member = memberAfter(brace); member != null; member = memberAfter(member.end)) {
            if (!drop.test(member.name) && !set.containsKey(member.name)) {
                int from = out.size() == empty ? member.start : member.start - 1;
                offsets[Key.of(member.name).index()] = out.size() + member.valueStart - from;
                out.write(json, from, member.end - from);
            }
            close = member.end;
        }
        new TreeMap<>(set).forEach((name, value) -> {
            out.writeBytes(((out.size() == empty ? "\"" : ",\"") + name + "\":").getBytes(UTF_8));
            offsets[Key.of(name).index()] = out.size();
            out.writeBytes(value.toByteArray());
        });
        out.write(json, close, end - close);
        return rootOf(fields(new JsonText(out.toByteArray()), offsets));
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
