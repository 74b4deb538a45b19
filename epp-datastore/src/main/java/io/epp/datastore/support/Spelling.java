package io.epp.datastore.support;

import java.util.Collection;
import java.util.Comparator;
import java.util.Locale;
import java.util.TreeSet;

/** Finds the valid name that a user most likely meant. */
final class Spelling {
    private static final int LONGEST_COMPARED = 100;

    private Spelling() {}

    static String hint(String name, Collection<String> valid) {
        String typed = name.substring(0, Math.min(name.length(), LONGEST_COMPARED));
        var sorted = new TreeSet<>(valid);
        return sorted.stream()
                .min(Comparator.comparingInt(candidate -> distance(typed, candidate)))
                .map(nearest -> distance(typed, nearest) <= Math.max(2, nearest.length() / 3)
                        ? "; did you mean \"" + nearest + "\"?"
                        : "; the nearest is \"" + nearest + "\" (valid: " + String.join(", ", sorted) + ")")
                .orElse("; none is valid here");
    }

    /** Levenshtein distance, ignoring case. */
    private static int distance(String first, String second) {
        String a = first.toLowerCase(Locale.ROOT);
        String b = second.toLowerCase(Locale.ROOT);
        int[] row = new int[b.length() + 1];
        for (int j = 0; j <= b.length(); j++) {
            row[j] = j;
        }
        for (int i = 1; i <= a.length(); i++) {
            int diagonal = row[0];
            row[0] = i;
            for (int j = 1; j <= b.length(); j++) {
                int replaced = diagonal + (a.charAt(i - 1) == b.charAt(j - 1) ? 0 : 1);
                diagonal = row[j];
                row[j] = Math.min(replaced, Math.min(row[j], row[j - 1]) + 1);
            }
        }
        return row[b.length()];
    }
}
