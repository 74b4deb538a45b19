package io.epp.server;

import io.epp.server.cli.EppCommand;

/** Starts the {@code epp} command. */
public final class Main {
    private Main() {}

    public static void main(String[] arguments) {
        System.exit(EppCommand.run(arguments));
    }
}
