package io.epp.kvevents.precise;

import io.epp.kvevents.KvEvent.ExtraKey;
import io.epp.kvevents.KvEvent.Stored;
import io.epp.kvevents.TokenChain;
import java.util.List;
import java.util.Objects;

/** Gives a store's blocks the keys that a request for the same prompt would have. */
final class StoredKeys {
    private StoredKeys() {}

    /** The key before the first block of a store that has no parent. */
    static long root(Stored store) {
        List<ExtraKey> extras = extras(store, 0);
        int saltAt = saltAt(store, extras);
        String salt = saltAt >= 0 && extras.get(saltAt) instanceof ExtraKey.Text text ? text.value() : "";
        return TokenChain.root(
                Objects.requireNonNullElse(store.loraName(), ""), Objects.requireNonNullElse(store.cacheSalt(), salt));
    }

    /**
     * The key after tokens {@code [from, to)} of that block, given the one before. What no request can name is hashed
     * too, so that none matches. A media item is hashed only where it begins, though other blocks may list it.
     */
    static long next(long previous, Stored store, int block, int from, int to) {
        int start = block * store.blockSize();
        int hashed = start + from;
        long key = previous;
        List<ExtraKey> extras = extras(store, block);
        int saltAt = block == 0 && store.parent() == null ? saltAt(store, extras) : -1;
        for (int i = 0; i < extras.size(); i++) {
            ExtraKey extra = extras.get(i);
            if (extra instanceof ExtraKey.Media media && media.offset() >= from && media.offset() < to) {
                int first = Math.max(hashed, start + media.offset());
                key = TokenChain.withMedia(TokenChain.extend(key, store.tokens(), hashed, first), media.id());
                hashed = first;
            } else if (from == 0 && extra instanceof ExtraKey.Text text && i != saltAt) {
                key = TokenChain.withMedia(key, text.value());
            } else if (from == 0 && extra instanceof ExtraKey.Opaque opaque) {
                key = TokenChain.withMedia(key, opaque.hex());
            }
        }
        return TokenChain.extend(key, store.tokens(), hashed, start + to);
    }

    /** Without the adapter's name, which vLLM puts first on every block. */
    private static List<ExtraKey> extras(Stored store, int block) {
        List<ExtraKey> all =
                block < store.extraKeys().size() ? store.extraKeys().get(block) : List.of();
        boolean namesAdapter = !all.isEmpty()
                && all.get(0) instanceof ExtraKey.Text first
                && first.value().equals(store.loraName());
        return namesAdapter ? all.subList(1, all.size()) : all;
    }

    private static int saltAt(Stored store, List<ExtraKey> extras) {
        int at = store.cacheSalt() == null ? extras.size() - 1 : -1;
        while (at >= 0 && !(extras.get(at) instanceof ExtraKey.Text)) {
            at--;
        }
        return at;
    }
}
