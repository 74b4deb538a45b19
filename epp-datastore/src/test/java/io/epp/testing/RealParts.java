package io.epp.testing;

import static org.junit.jupiter.api.Assertions.fail;
import static org.junit.jupiter.api.Assumptions.abort;

import java.nio.file.Files;
import java.nio.file.Path;

/** Things that a test needs from outside the repository. Without one it skips, or, with
 * {@code -Depp.requireRealParts}, fails. */
public final class RealParts {
    private RealParts() {}

    public static Path repository() {
        return Path.of(System.getProperty("epp.root", "..")).toAbsolutePath().normalize();
    }

    /** A file or folder of third-party data in {@code ../shared/fixtures}. */
    public static Path fixture(String name) {
        Path path = repository().resolveSibling("shared").resolve("fixtures").resolve(name);
        require(Files.exists(path), "../shared/fixtures/" + name + " is missing");
        return path;
    }

    public static void require(boolean present, String reason) {
        if (present) {
            return;
        }
        if (Boolean.getBoolean("epp.requireRealParts")) {
            fail(reason);
        }
        abort(reason);
    }
}
