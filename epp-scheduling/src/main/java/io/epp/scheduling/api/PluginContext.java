package io.epp.scheduling.api;

import java.util.List;
import java.util.Optional;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** What a plugin's factory may ask of the config around it. Valid only during that call. */
public interface PluginContext {
    /** The scheduling profiles' names, in the config's order. */
    List<String> profileNames();

    /**
     * The plugin with that name. If none is declared and the name is a plugin type, one is made with that type's
     * defaults.
     *
     * @throws IllegalArgumentException if there is no such plugin or it is of another kind
     */
    <T extends Plugin> T require(String name, Class<T> kind);

    /** The name of the first plugin of that type. */
    Optional<String> firstOf(String type);

    /** The prefix producer of that name; with no name, the config's precise one, or else its approximate one. */
    default PrefixProducer prefixes(@Nullable String name) {
        String inUse = firstOf(PrefixProducer.PRECISE)
                .or(() -> firstOf(PrefixProducer.DEFAULT))
                .orElse(PrefixProducer.DEFAULT);
        return require(name != null ? name : inUse, PrefixProducer.class);
    }

    /** Takes a part of the memory set aside for indexes. The part shrinks as more plugins take theirs. */
    LongSupplier claimIndexBytes();

    /**
     * State that outlives a reload of the config. The plugin gets what its type had under an equal key in the last config, or
     * in one of the last ten minutes, or else a fresh value.
     * Requests that began before the reload still end in the old plugin, so it must not be changed here.
     */
    <T> T keep(Object key, Supplier<T> fresh);

    /** The plugin for an entry that only asks for what always happens. The user is told so, with this reason. */
    Plugin builtIn(String reason);

    /** Tells the user, at start-up, of a setting that will not do what it seems to. */
    void warn(String message);
}
