package io.epp.server.pool;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A copy on disk of the config that a pool runs, so that a restart does not depend on a file that has since gone bad. */
final class LastGoodConfig {
    private static final Logger LOG = LoggerFactory.getLogger(LastGoodConfig.class);

    /** Its first line is the config's source, and the rest is the text. Null if no copy is kept. */
    private final @Nullable Path file;

    LastGoodConfig(@Nullable Path folder, String pool) {
        file = folder == null ? null : folder.resolve(pool + ".last-good");
    }

    /** Null if there is no copy. */
    @Nullable
    ConfigDocument read() {
        if (file == null || !Files.exists(file)) {
            return null;
        }
        try {
            String[] parts = Files.readString(file).split("\n", 2);
            return parts.length == 2 ? new ConfigDocument(parts[0], parts[1]) : null;
        } catch (IOException e) {
            LOG.warn("cannot read the copy of the last good config: {}", e.toString());
            return null;
        }
    }

    void write(ConfigDocument config) {
        if (file == null) {
            return;
        }
        try {
            Path next = Files.writeString(Path.of(file + ".next"), config.source() + "\n" + config.text());
            Files.move(next, file, StandardCopyOption.ATOMIC_MOVE);
        } catch (IOException e) {
            LOG.warn("--last-good-config-dir has no effect, because it cannot be written: {}", e.toString());
        }
    }
}
