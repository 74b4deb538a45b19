package io.epp.server.models;

import com.google.common.collect.HashMultiset;
import com.google.common.collect.Interner;
import com.google.common.collect.Interners;
import com.google.common.collect.Multiset;
import io.epp.server.models.EngineModels.Model;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/**
 * Counts the memory of the engines' model lists. Most engines of a pool give the same list, or at least the same models,
 * so each distinct list and model is kept and counted once. The pools of a process share it.
 */
public final class KeptLists {
    private static final int REFERENCE_BYTES = 4;

    private final long limit;
    private final Interner<EngineModels> sharedLists = Interners.newWeakInterner();
    private final Interner<Model> sharedModels = Interners.newWeakInterner();
    private final Multiset<EngineModels> lists = HashMultiset.create();
    private final Multiset<Model> models = HashMultiset.create();
    private long bytes;

    public KeptLists(long limit) {
        this.limit = limit;
    }

    /**
     * Returns the copy of an engine's new list that is to be kept in place of its old one.
     *
     * @throws IOException if it does not fit; the old one then still counts
     */
    synchronized EngineModels replace(@Nullable EngineModels old, EngineModels list) throws IOException {
        EngineModels shared = sharedLists.intern(new EngineModels(
                list.models().stream().map(sharedModels::intern).toList()));
        add(shared);
        remove(old);
        if (bytes > limit) {
            add(old);
            remove(shared);
            throw new IOException("the model lists would take more than " + limit + " bytes");
        }
        return shared;
    }

    private void add(@Nullable EngineModels list) {
        if (list != null && lists.add(list, 1) == 0) {
            for (Model model : list.models()) {
                bytes += REFERENCE_BYTES + (models.add(model, 1) == 0 ? model.bytes() : 0);
            }
        }
    }

    synchronized void remove(@Nullable EngineModels list) {
        if (list != null && lists.remove(list, 1) == 1) {
            for (Model model : list.models()) {
                bytes -= REFERENCE_BYTES + (models.remove(model, 1) == 1 ? model.bytes() : 0);
            }
        }
    }

    public synchronized long bytes() {
        return bytes;
    }

    public long limit() {
        return limit;
    }
}
