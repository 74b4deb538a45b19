package io.epp.server.cli.support;

import io.epp.datastore.support.Units;
import java.time.Duration;
import java.util.function.Function;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Reads the values of flags that have units. */
public final class Converters {
    public static final class Durations implements ITypeConverter<Duration> {
        @Override
        public Duration convert(String text) {
            return read(text, Units::duration);
        }
    }

    public static final class Bytes implements ITypeConverter<Long> {
        @Override
        public Long convert(String text) {
            return read(text, Units::bytes);
        }
    }

    private Converters() {}

    private static <T> T read(String text, Function<String, T> parser) {
        try {
            return parser.apply(text);
        } catch (IllegalArgumentException e) {
            throw new TypeConversionException(e.getMessage());
        }
    }
}
