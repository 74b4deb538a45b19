package io.epp.server.body.request;

import java.util.Arrays;
import java.util.EnumSet;
import java.util.Set;

/**
 * Where the tokens of a valid JSON body start, so that its parts can be read in any order without parsing it again.
 *
 * <p>The tokens lie in one list of ints, in the order of the body, and a <em>node</em> is an index into it:
 *
 * <pre>
 * scalar, closing bracket   byte offset
 * opening bracket           byte offset, node of the closing bracket
 * member name               ~byte offset, index of its Key
 * </pre>
 *
 * Nothing here recurses, so depth costs no stack.
 */
final class Outline {
    static final int ROOT = 0;
    /** Stands for a member that is missing or null, and for the end of an array. */
    static final int NONE = -1;

    /** 16 MiB: room for four million token ids, while a body of nothing but brackets cannot fill the heap. */
    static final int MAX_SLOTS = 1 << 22;

    /**
     * Any body may have this many slots, and one more for each eight of its bytes. So the slots take at most half of a
     * body's size and 4 MiB, and only a body of very short values runs out before {@link #MAX_SLOTS}.
     */
    static final int FREE_SLOTS = 1 << 20;

    enum Kind {
        NONE,
        OBJECT,
        ARRAY,
        CLOSE,
        NAME,
        STRING,
        LITERAL
    }

    private final byte[] body;
    /** The byte offsets of the root's values, by key; 0 if missing. They are kept even when the slots run out. */
    private final int[] topLevel = new int[Key.COUNT];

    private final Set<Key> keys = EnumSet.noneOf(Key.class);
    private final PagedInts slots = new PagedInts();
    private final int maxSlots;
    private long[] longValues = new long[8];
    private int longValueCount;
    private int innermostOpen = NONE;
    private boolean complete = true;

    Outline(byte[] body) {
        this.body = body;
        maxSlots = Math.min(MAX_SLOTS, FREE_SLOTS + body.length / 8);
    }

    void addScalar(int offset) {
        if (hasRoom()) {
            slots.add(offset);
        }
    }

    void addName(int offset, Key key) {
        keys.add(key);
        if (hasRoom()) {
            slots.add(~offset);
            slots.add(key.index());
        }
    }

    /** Until the bracket closes, its second slot points at the bracket around it, which saves a stack. */
    void open(int offset) {
        if (hasRoom()) {
            int node = slots.size();
            slots.add(offset);
            slots.add(innermostOpen);
            innermostOpen = node;
        }
    }

    void close(int offset) {
        if (hasRoom()) {
            int outer = slots.get(innermostOpen + 1);
            slots.set(innermostOpen + 1, slots.size());
            innermostOpen = outer;
            slots.add(offset);
        }
    }

    void setTopLevel(Key key, int offset) {
        topLevel[key.index()] = offset;
    }

    void addLongValue(int start, int nextToken) {
        if (longValueCount == longValues.length) {
            longValues = Arrays.copyOf(longValues, longValueCount * 2);
        }
        longValues[longValueCount++] = JsonText.span(start, nextToken);
    }

    private boolean hasRoom() {
        complete &= slots.size() + 2 <= maxSlots;
        return complete;
    }

    /** False if the body has too many tokens. No method that takes a node may then be used. */
    boolean isComplete() {
        return complete;
    }

    /** What is kept of the outline once the prompt has been read. It is right even if the slots ran out. */
    Fields fields() {
        long[] spans = Arrays.copyOf(longValues, longValueCount);
        Arrays.sort(spans);
        return new Fields(new JsonText(body, spans), topLevel, keys);
    }

    /** That member of the root, bounded in length; empty unless it is a string. */
    String topLevelText(Key key) {
        int offset = topLevel[key.index()];
        return offset > 0 && body[offset] == '"' ? BoundedText.of(body, offset) : "";
    }

    boolean topLevelIsTrue(Key key) {
        int offset = topLevel[key.index()];
        return offset > 0 && body[offset] == 't';
    }

    /** That member of the root as a count, at most {@link Integer#MAX_VALUE}; 0 unless it starts with a digit. */
    int topLevelCount(Key key) {
        long count = 0;
        for (int at = topLevel[key.index()]; at > 0 && body[at] >= '0' && body[at] <= '9'; at++) {
            count = Math.min(Integer.MAX_VALUE, count * 10 + (body[at] - '0'));
        }
        return (int) count;
    }

    byte[] body() {
        return body;
    }

    int offset(int node) {
        return slots.get(node) < 0 ? ~slots.get(node) : slots.get(node);
    }

    Kind kind(int node) {
        if (node == NONE) {
            return Kind.NONE;
        }
        if (slots.get(node) < 0) {
            return Kind.NAME;
        }
        return switch (body[slots.get(node)]) {
            case '{' -> Kind.OBJECT;
            case '[' -> Kind.ARRAY;
            case '}', ']' -> Kind.CLOSE;
            case '"' -> Kind.STRING;
            default -> Kind.LITERAL;
        };
    }

    boolean isName(int node, Key key) {
        return slots.get(node) < 0 && slots.get(node + 1) == key.index();
    }

    /** Whether it is missing, {@code []} or <code>{}</code>. */
    boolean isEmpty(int node) {
        return node == NONE || (isContainer(node) && kind(nextToken(node)) == Kind.CLOSE);
    }

    /** Whether the root has that member. */
    boolean has(Key key) {
        return member(ROOT, key) != NONE;
    }

    /** The last value under that key, as in Python; {@link #NONE} also if the node is not an object. */
    int member(int object, Key key) {
        if (!keys.contains(key) || kind(object) != Kind.OBJECT) {
            return NONE;
        }
        int found = NONE;
        int close = slots.get(object + 1);
        for (int name = object + 2; name < close; name = after(name + 2)) {
            if (isName(name, key)) {
                found = name + 2;
            }
        }
        return found == NONE || body[slots.get(found)] == 'n' ? NONE : found;
    }

    int firstElement(int array) {
        return unlessClose(nextToken(array));
    }

    int nextElement(int element) {
        return unlessClose(after(element));
    }

    /** The next token in the body, even one inside this value. */
    int nextToken(int node) {
        return slots.get(node) < 0 || isContainer(node) ? node + 2 : node + 1;
    }

    /** The first token after the whole of this value. */
    int after(int value) {
        return (isContainer(value) ? slots.get(value + 1) : value) + 1;
    }

    private boolean isContainer(int value) {
        byte first = body[slots.get(value)];
        return first == '{' || first == '[';
    }

    private int unlessClose(int node) {
        return kind(node) == Kind.CLOSE ? NONE : node;
    }
}
