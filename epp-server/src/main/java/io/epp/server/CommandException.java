package io.epp.server;

/** Ends a command with one message, which names the cause and the mend, and no stack trace. */
final class CommandException extends Exception {
    static final int RUN_FAILED = 1;
    static final int WRONG_USAGE = 2;

    private final int exitStatus;

    private CommandException(int exitStatus, String message) {
        super(message);
        this.exitStatus = exitStatus;
    }

    static CommandException usage(String message) {
        return new CommandException(WRONG_USAGE, message);
    }

    static CommandException failure(String message) {
        return new CommandException(RUN_FAILED, message);
    }

    int exitStatus() {
        return exitStatus;
    }
}
