package io.epp.datastore.scrape;

import java.util.Arrays;
import java.util.Collection;
import org.jspecify.annotations.Nullable;

/**
 * ASCII metric names, matched a byte at a time. A node is all the state that a match in progress needs, so it survives
 * the end of a chunk, and an unwanted line is known as such after a few bytes.
 */
final class NameTrie {

    /** By their byte; as long as the highest needs. */
    private @Nullable NameTrie[] children = {};

    private @Nullable String name;

    private NameTrie() {}

    static NameTrie of(Collection<String> names) {
        NameTrie root = new NameTrie();
        for (String name : names) {
            NameTrie node = root;
            for (int i = 0; i < name.length(); i++) {
                node = node.childOrNew((byte) name.charAt(i));
            }
            node.name = name;
        }
        return root;
    }

    /** Null if no name goes on with that byte. */
    @Nullable
    NameTrie child(byte next) {
        return next >= 0 && next < children.length ? children[next] : null;
    }

    /** The name that ends here, if one does. */
    @Nullable
    String name() {
        return name;
    }

    private NameTrie childOrNew(byte next) {
        NameTrie child = child(next);
        if (child == null) {
            child = new NameTrie();
            children = Arrays.copyOf(children, Math.max(children.length, next + 1));
            children[next] = child;
        }
        return child;
    }
}
