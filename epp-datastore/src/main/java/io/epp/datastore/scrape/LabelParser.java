package io.epp.datastore.scrape;

import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A cursor over text that holds {@code {label="value",...}}. */
final class LabelParser {
    private final String text;
    private final boolean quotesRequired;
    private int position;

    LabelParser(String text, boolean quotesRequired) {
        this.text = text;
        this.quotesRequired = quotesRequired;
    }

    /** The labels that start the text: empty if it has no opening brace, null if they are malformed. */
    @Nullable
    Map<String, String> labels() {
        Map<String, String> labels = new HashMap<>();
        if (!accept('{')) {
            return labels;
        }
        boolean separated = true;
        while (!accept('}')) {
            String name = name();
            if (!separated || name.isEmpty() || !accept('=')) {
                return null;
            }
            String value = accept('"') ? quotedValue() : bareValue();
            if (value == null || labels.put(name, value) != null) {
                return null;
            }
            separated = accept(',');
        }
        return labels;
    }

    /** What follows the labels, without the blanks around it. */
    String rest() {
        return text.substring(position).trim();
    }

    private boolean accept(char expected) {
        while (position < text.length() && (text.charAt(position) == ' ' || text.charAt(position) == '\t')) {
            position++;
        }
        boolean found = position < text.length() && text.charAt(position) == expected;
        if (found) {
            position++;
        }
        return found;
    }

    private String name() {
        int start = position;
        while (position < text.length()
                && (Character.isLetterOrDigit(text.charAt(position)) || text.charAt(position) == '_')) {
            position++;
        }
        return text.substring(start, position);
    }

    private @Nullable String quotedValue() {
        int quote = text.indexOf('"', position);
        String plain = quote < 0 ? null : text.substring(position, quote);
        if (plain != null && plain.indexOf('\\') < 0) {
            position = quote + 1;
            return plain;
        }
        StringBuilder value = new StringBuilder();
        while (position < text.length()) {
            char next = text.charAt(position++);
            if (next == '"') {
                return value.toString();
            }
            if (next == '\\' && position < text.length()) {
                char escaped = text.charAt(position++);
                value.append(escaped == 'n' ? '\n' : escaped);
            } else {
                value.append(next);
            }
        }
        return null;
    }

    private @Nullable String bareValue() {
        if (quotesRequired) {
            return null;
        }
        int start = position;
        while (position < text.length() && ",}\"=".indexOf(text.charAt(position)) < 0) {
            position++;
        }
        return text.substring(start, position).trim();
    }
}
