package io.epp.kvevents.precise;

import io.epp.kvevents.TokenChain;
import io.epp.kvevents.table.LongTable;
import org.jspecify.annotations.Nullable;

/** A handle is an engine's hash plus an offset, since cache groups and owners share hashes but hold blocks apart. */
final class Handles {
    private Handles() {}

    static long offset(int group) {
        return LongTable.mix(group);
    }

    static long offset(int group, @Nullable String owner) {
        return offset(group) + (owner == null || owner.isEmpty() ? 0 : TokenChain.root(owner, ""));
    }

    /** The handle of a piece of a chunk. The last piece uses the chunk's own handle instead. */
    static long piece(long chunk, int index) {
        return LongTable.mix(chunk + 1) + index + 1;
    }
}
