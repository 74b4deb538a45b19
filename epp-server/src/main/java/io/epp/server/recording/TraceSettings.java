package io.epp.server.recording;

import java.nio.file.Path;

/**
 * Where traffic is recorded.
 *
 * @param maxBytes the size of the file at which recording stops
 * @param key the secret under which blocks and names are hashed; empty for a random one
 */
public record TraceSettings(Path file, long maxBytes, String key) {
    /** Leaves out the key. */
    @Override
    public String toString() {
        return "a trace in " + file;
    }
}
