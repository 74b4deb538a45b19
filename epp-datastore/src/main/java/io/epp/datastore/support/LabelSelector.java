package io.epp.datastore.support;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A Kubernetes label selector. One without requirements matches everything. */
public record LabelSelector(List<Requirement> requirements) {
    private static final String WORD = "[-\\w./]";
    private static final Pattern TERM = Pattern.compile(
            "\\s*+(!?)\\s*+(W++)\\s*+(?:(!=|==?)\\s*+(W*+)|(in|notin)\\s*+\\(([^()]++)\\))?\\s*+(?:,(?!$)|$)"
                    .replace("W", WORD));

    /**
     * A label must, or must not, be present with one of those values.
     *
     * @param values empty for any value
     */
    public record Requirement(String key, Set<String> values, boolean isWanted) {
        boolean holdsFor(Map<String, String> labels) {
            String value = labels.get(key);
            return isWanted == (value != null && (values.isEmpty() || values.contains(value)));
        }
    }

    /** Reads kubectl's syntax, or throws an {@link IllegalArgumentException}. */
    public static LabelSelector parse(String text) {
        List<Requirement> requirements = new ArrayList<>();
        Matcher term = TERM.matcher(text);
        for (int at = 0; !text.isBlank() && at < text.length(); at = term.end()) {
            if (!term.region(at, text.length()).lookingAt()
                    || (!term.group(1).isEmpty() && (term.group(3) != null || term.group(5) != null))) {
                throw new IllegalArgumentException(
                        "\"" + text + "\" is no label selector, such as app=vllm,tier in (a,b)");
            }
            String listed = term.group(3) != null ? term.group(4) : term.group(6);
            Set<String> values = listed == null
                    ? Set.of()
                    : Stream.of(listed.split(",", -1)).map(String::strip).collect(Collectors.toUnmodifiableSet());
            requirements.add(new Requirement(
                    term.group(2),
                    values,
                    term.group(1).isEmpty() && !"!=".equals(term.group(3)) && !"notin".equals(term.group(5))));
        }
        return new LabelSelector(List.copyOf(requirements));
    }

    public boolean matches(Map<String, String> labels) {
        return requirements.stream().allMatch(requirement -> requirement.holdsFor(labels));
    }
}
