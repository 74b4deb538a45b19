package io.epp.server.admin;

import java.util.Locale;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.json.JsonMapper;

/** Writes the records that the debug routes and the doctor answer with. Their components' names are the JSON keys. */
public final class Json {
    private Json() {}

    static String of(Object value) {
        return JsonMapper.shared().writeValueAsString(value);
    }

    public static String indented(Object value) {
        return JsonMapper.shared().writerWithDefaultPrettyPrinter().writeValueAsString(value);
    }

    /** JSON has no NaN, so a number that is not known is written as null. */
    static @Nullable Double number(double value) {
        return Double.isFinite(value) ? value : null;
    }

    static String lowerCase(Enum<?> constant) {
        return constant.name().toLowerCase(Locale.ROOT);
    }
}
