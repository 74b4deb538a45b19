package io.epp.datastore.support;

import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Durations and sizes as the Go pickers' flags and configs write them. */
public final class Units {
    private static final String NUMBER = "(\\d+\\.?\\d*|\\.\\d+)";
    private static final Pattern DURATION_PART = Pattern.compile(NUMBER + "(ns|us|µs|μs|ms|s|m|h)");
    private static final Pattern SIZE = Pattern.compile(NUMBER + " ?(?:([kmg])(i?))?b?");
    private static final Pattern QUANTITY =
            Pattern.compile("((?:\\d+\\.?\\d*|\\.\\d+)(?:[eE]\\+?\\d{1,2})?)(k|[MGTPE]|[KMGTPE]i)?");
    private static final Map<String, Long> NANOS = Map.of(
            "ns", 1L,
            "us", 1_000L,
            "µs", 1_000L,
            "μs", 1_000L,
            "ms", 1_000_000L,
            "s", 1_000_000_000L,
            "m", 60_000_000_000L,
            "h", 3_600_000_000_000L);

    private Units() {}

    /** Such as {@code 50ms}, {@code 1.5s}, {@code 1m30s} or {@code 0}. */
    public static Duration duration(String text) {
        if (text.equals("0")) {
            return Duration.ZERO;
        }
        BigDecimal nanos = BigDecimal.ZERO;
        Matcher part = DURATION_PART.matcher(text);
        int at = 0;
        do {
            if (!part.region(at, text.length()).lookingAt()) {
                throw new IllegalArgumentException("\"" + text + "\" is not a duration such as 50ms, 2s or 1m30s");
            }
            long unit = NANOS.getOrDefault(part.group(2), 0L);
            nanos = nanos.add(new BigDecimal(part.group(1)).multiply(BigDecimal.valueOf(unit)));
            at = part.end();
        } while (at < text.length());
        return Duration.ofNanos(toLong(nanos, text));
    }

    /** Such as {@code 4096}, {@code 25MB} or {@code 64MiB}. */
    public static long bytes(String text) {
        Matcher size = SIZE.matcher(text.toLowerCase(Locale.ROOT));
        if (!size.matches()) {
            throw new IllegalArgumentException("\"" + text + "\" is not a size such as 4096, 25MB or 64MiB");
        }
        int power = size.group(2) == null ? 0 : "kmg".indexOf(size.group(2)) + 1;
        BigDecimal unit =
                BigDecimal.valueOf("i".equals(size.group(3)) ? 1024 : 1000).pow(power);
        return toLong(new BigDecimal(size.group(1)).multiply(unit), text);
    }

    /** A Kubernetes quantity that is not negative, such as {@code 500}, {@code 1k}, {@code 10Gi} or {@code 1e9}. */
    public static long quantity(String text) {
        Matcher parts = QUANTITY.matcher(text);
        if (!parts.matches()) {
            throw new IllegalArgumentException("\"" + text + "\" is not a quantity such as 500, 1k or 10Gi");
        }
        String suffix = Objects.requireNonNullElse(parts.group(2), "");
        int power = suffix.isEmpty() ? 0 : "KMGTPE".indexOf(Character.toUpperCase(suffix.charAt(0))) + 1;
        BigDecimal unit = BigDecimal.valueOf(suffix.endsWith("i") ? 1024 : 1000).pow(power);
        return toLong(new BigDecimal(parts.group(1)).multiply(unit).setScale(0, RoundingMode.UP), text);
    }

    private static long toLong(BigDecimal value, String text) {
        if (value.compareTo(BigDecimal.valueOf(Long.MAX_VALUE)) > 0) {
            throw new IllegalArgumentException("\"" + text + "\" is too large");
        }
        return value.longValue();
    }
}
