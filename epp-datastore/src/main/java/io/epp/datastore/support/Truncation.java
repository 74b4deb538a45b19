package io.epp.datastore.support;

import java.nio.file.Path;

/** Tells a watched file that was cut short, as by a full disk, from one that was edited. What is left is often valid YAML. */
public final class Truncation {
    private Truncation() {}

    /** Whether the new text is the start of the old one, and lacks more than white space. An edit can do that too. */
    public static boolean lacksEnd(String before, String after) {
        return before.startsWith(after) && !before.substring(after.length()).isBlank();
    }

    /**
     * Refuses a text that is the old one up to the middle of a line, where a port of 8000 may have become 80. An editor
     * that ended the old text with a line break would have ended the new one so too.
     */
    public static void refuseIfCutInLine(Path file, String before, String after) throws InvalidDocumentException {
        if (!before.endsWith("\n") || !lacksEnd(before, after) || after.isEmpty() || after.endsWith("\n")) {
            return;
        }
        if (!before.substring(after.length(), before.indexOf('\n', after.length()))
                .isBlank()) {
            throw new InvalidDocumentException(file + ", line " + after.lines().count()
                    + ": the file is cut short in the middle of this line; if that is meant, end it with a line break");
        }
    }
}
