package io.epp.datastore.support;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;

/** Collects every error and warning about one document, so that a user can fix them all at once. */
public final class Findings {
    private record Finding(int line, String text) {}

    private final String source;
    private final List<Finding> errors = new ArrayList<>();
    private final List<Finding> warnings = new ArrayList<>();
    private final List<Finding> suspects = new ArrayList<>();

    /** The source is the file's path, or whatever else the user knows the document by. */
    public Findings(String source) {
        this.source = source;
    }

    public void error(YamlNode at, String message) {
        errors.add(finding(at, message));
    }

    public void warn(YamlNode at, String message) {
        warnings.add(finding(at, message));
    }

    /** A warning that is also shown with the errors, if there are any, because it may be their cause. */
    void suspect(YamlNode at, String message) {
        warn(at, message);
        suspects.add(finding(at, message));
    }

    /** "unknown KIND "name"", with the nearest valid name. */
    public static String unknown(String kind, String name, Collection<String> valid) {
        return "unknown " + kind + " \"" + name + "\"" + Spelling.hint(name, valid);
    }

    public int errorCount() {
        return errors.size();
    }

    public List<String> errors() {
        return inLineOrder(errors);
    }

    public List<String> warnings() {
        return inLineOrder(warnings);
    }

    public void throwIfErrors() throws InvalidDocumentException {
        if (!errors.isEmpty()) {
            throw failure();
        }
    }

    public InvalidDocumentException failure() {
        List<Finding> all = new ArrayList<>(suspects);
        all.addAll(errors);
        return new InvalidDocumentException(String.join("\n", inLineOrder(all)));
    }

    private Finding finding(YamlNode at, String message) {
        String field = at.path().isEmpty() ? "" : at.path() + ": ";
        return new Finding(at.line(), source + ", line " + at.line() + ": " + field + message);
    }

    private static List<String> inLineOrder(List<Finding> findings) {
        return findings.stream()
                .sorted(Comparator.comparingInt(Finding::line))
                .map(Finding::text)
                .distinct()
                .toList();
    }
}
