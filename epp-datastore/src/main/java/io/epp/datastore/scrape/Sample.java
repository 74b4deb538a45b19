package io.epp.datastore.scrape;

import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** One line of a metrics page. Its value is finite and not negative, since no other is of use. */
record Sample(String name, Map<String, String> labels, double value) {
    // Stricter than Double.parseDouble, which also takes "1f". Possessive, so a long line costs linear time.
    private static final String DECIMAL = "[+-]?+(?:\\d++\\.?+\\d*+|\\.\\d++)(?:[eE][+-]?+\\d++)?+";
    private static final Pattern NUMBER = Pattern.compile(DECIMAL);
    private static final Pattern VALUE_AND_TIMESTAMP = Pattern.compile("(" + DECIMAL + ")(?:[ \t]++" + DECIMAL + ")?");

    /** Reads what follows the name on a line; null if that is malformed or the value is of no use. */
    static @Nullable Sample parse(String name, String afterName) {
        LabelParser parser = new LabelParser(afterName, /* quotesRequired= */ true);
        Map<String, String> labels = parser.labels();
        Matcher rest = VALUE_AND_TIMESTAMP.matcher(parser.rest());
        if (labels == null || !rest.matches()) {
            return null;
        }
        double value = amount(rest.group(1));
        return Double.isNaN(value) ? null : new Sample(name, labels, value);
    }

    /** Empty if the series has no such label. */
    String label(String label) {
        return labels.getOrDefault(label, "");
    }

    /** NaN unless the label holds a finite number that is not negative. */
    double numericLabel(String label) {
        String text = label(label);
        return NUMBER.matcher(text).matches() ? amount(text) : Double.NaN;
    }

    private static double amount(String decimal) {
        double value = Double.parseDouble(decimal);
        return value >= 0 && Double.isFinite(value) ? Math.abs(value) : Double.NaN; // abs turns -0 into 0
    }
}
