package io.epp.scheduling;

import io.epp.scheduling.api.Plugin;

/** A plugin with the name and type that its config gave it. */
public record Named<T extends Plugin>(String name, String type, T plugin) {
    public <K extends Plugin> Named<K> as(Class<K> kind) {
        return new Named<>(name, type, kind.cast(plugin));
    }
}
