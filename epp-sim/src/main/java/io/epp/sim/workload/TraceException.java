package io.epp.sim.workload;

import java.nio.file.Path;

/** A trace that cannot be used. The message names the file, the line if one is at fault, and the cause. */
public final class TraceException extends Exception {
    TraceException(Path file, String cause) {
        super(file + ": " + cause);
    }

    TraceException(Path file, int line, String cause) {
        super(file + ":" + line + ": " + cause);
    }
}
