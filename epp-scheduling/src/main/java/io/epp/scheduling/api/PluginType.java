package io.epp.scheduling.api;

import java.util.function.BiFunction;
import java.util.function.Supplier;

/**
 * How to make a plugin from its entry in a config.
 *
 * <p>Parameters are bound to the record's components by name. A component may be a {@code String}, {@code boolean},
 * {@code int}, {@code long}, {@code double}, a {@code Duration} (such as {@code 1.5s}), an enum, another record, an
 * {@code Object} (anything, as maps, lists and text), or a {@code List} or {@code Map} of these. It is required unless
 * it has a {@link Default}, is a list or map, or is {@code @Nullable}. The record's constructor and the factory refuse a value
 * by throwing {@link IllegalArgumentException}; a message that starts with a parameter's name is reported at that
 * parameter's line.
 *
 * @param name what a config writes after {@code type:}
 */
public record PluginType<P extends Record>(
        String name, Class<P> parameters, BiFunction<P, PluginContext, Plugin> factory) {

    private record NoParameters() {}

    public static PluginType<?> withoutParameters(String name, Supplier<Plugin> factory) {
        return new PluginType<>(name, NoParameters.class, (parameters, context) -> factory.get());
    }
}
