package io.epp.server.support;

/** A setting or the machine keeps something from starting. It ends a command with one message, which names the cause and the fix, and no stack trace. */
public final class SetupException extends Exception {
    public static final int RUN_FAILED = 1;
    public static final int WRONG_USAGE = 2;

    private final int exitStatus;

    private SetupException(int exitStatus, String message) {
        super(message);
        this.exitStatus = exitStatus;
    }

    public static SetupException usage(String message) {
        return new SetupException(WRONG_USAGE, message);
    }

    public static SetupException failure(String message) {
        return new SetupException(RUN_FAILED, message);
    }

    public int exitStatus() {
        return exitStatus;
    }
}
