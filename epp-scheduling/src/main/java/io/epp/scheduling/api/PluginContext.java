package io.epp.scheduling.api;

import java.util.List;
import java.util.function.LongSupplier;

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

    /** Takes a part of the memory set aside for indexes. The part shrinks as more plugins take theirs. */
    LongSupplier claimIndexBytes();

    /** Tells the user, at start-up, of a setting that will not do what it seems to. */
    void warn(String message);
}
