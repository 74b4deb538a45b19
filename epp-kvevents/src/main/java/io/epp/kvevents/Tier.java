package io.epp.kvevents;

import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Where an engine keeps a block, fastest first. */
public enum Tier {
    GPU,
    CPU,
    STORAGE;

    /** No medium means the GPU. One that is not known counts as the slowest. */
    public static Tier of(@Nullable String medium) {
        String name = medium == null ? "" : medium.toUpperCase(Locale.ROOT);
        if (name.isEmpty() || name.equals("GPU")) {
            return GPU;
        }
        return name.startsWith("CPU") ? CPU : STORAGE;
    }
}
