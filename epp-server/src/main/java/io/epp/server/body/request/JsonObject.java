package io.epp.server.body.request;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import java.io.ByteArrayOutputStream;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiPredicate;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** An object within valid JSON, whose members can be dropped or added while all other bytes stay as they are. */
public final class JsonObject {
    /** No name that is looked for is longer, even with every character escaped. */
    private static final int MAX_NAME_BYTES = 256;

    /** It runs from after the brace or comma before it, to the comma or brace after it. */
    private record Member(String name, int start, int valueStart, int end) {}

    private final byte[] json;
    private final int start;
    private final int end;
    private final int brace;

    JsonObject(byte[] json, int start, int end, int brace) {
        this.json = json;
        this.start = start;
        this.end = end;
        this.brace = brace;
    }

    /** Null if the JSON is valid but no object. The array must not change afterwards. */
    static @Nullable JsonObject read(byte[] json, int maxDepth) throws BadBodyException {
        int first = OutlineReader.read(json, maxDepth).offset(Outline.ROOT);
        return json[first] == '{' ? new JsonObject(json, 0, json.length, first) : null;
    }

    /** The bytes must be known to be a JSON object. */
    static JsonObject ofValid(byte[] json) {
        int brace = 0;
        while (json[brace] != '{') {
            brace++;
        }
        return new JsonObject(json, 0, json.length, brace);
    }

    public ByteString bytes() {
        return slice(start, end);
    }

    /** Null unless the last member of that name is an object. */
    public @Nullable JsonObject object(String name) {
        Member member = last(name::equals);
        return member != null && json[member.valueStart] == '{'
                ? new JsonObject(json, member.valueStart, member.end, member.valueStart)
                : null;
    }

    /** The last member of that name. */
    JsonValue value(String name) {
        Member member = last(name::equals);
        return member == null ? JsonValue.ABSENT : new JsonValue(json, member.valueStart);
    }

    /** The members that have a key, found in one pass. */
    public Fields fields() {
        int[] offsets = new int[Key.COUNT];
        for (Member member = memberAfter(brace); member != null; member = memberAfter(member.end)) {
            offsets[Key.of(member.name).index()] = member.valueStart;
        }
        return new Fields(json, offsets);
    }

    /** Whether the test holds for any member, given its name and value. */
    boolean anyMember(BiPredicate<String, JsonValue> test) {
        for (Member member = memberAfter(brace); member != null; member = memberAfter(member.end)) {
            if (test.test(member.name, new JsonValue(json, member.valueStart))) {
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

    /** Drops the members that match or that are set, then appends the latter. Names to set must need no escape. */
    public ByteString edited(Predicate<String> drop, Map<String, ByteString> set) {
        // One copy: a piece for each run of kept members would take many times the size of a body that alternates.
        var out = new ByteArrayOutputStream(end - start + 256);
        out.write(json, start, brace + 1 - start);
        int empty = out.size();
        int close = skipSpace(brace + 1);
        for (Member member = memberAfter(brace); member != null; member = memberAfter(member.end)) {
            if (!drop.test(member.name) && !set.containsKey(member.name)) {
                int from = out.size() == empty ? member.start : member.start - 1;
                out.write(json, from, member.end - from);
            }
            close = member.end;
        }
        new TreeMap<>(set).forEach((name, value) -> {
            out.writeBytes(((out.size() == empty ? "\"" : ",\"") + name + "\":").getBytes(UTF_8));
            out.writeBytes(value.toByteArray());
        });
        out.write(json, close, end - close);
        return UnsafeByteOperations.unsafeWrap(out.toByteArray());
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
        int quote = json[separator] == '}' ? separator : skipSpace(separator + 1);
        if (json[quote] != '"') {
            return null;
        }
        int afterName = JsonValue.afterString(json, quote);
        int valueStart = skipSpace(skipSpace(afterName) + 1);
        return new Member(
                nameAt(quote, afterName - quote), separator + 1, valueStart, new JsonValue(json, valueStart).end());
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

    private int skipSpace(int from) {
        return JsonValue.skipSpace(json, from);
    }

    private ByteString slice(int from, int to) {
        return UnsafeByteOperations.unsafeWrap(json, from, to - from);
    }
}
