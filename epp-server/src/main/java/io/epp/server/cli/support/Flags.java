package io.epp.server.cli.support;

import io.epp.server.support.SetupException;

/** Checks of flag values that several commands make. */
public final class Flags {
    private Flags() {}

    public static void requireRange(String flag, long value, long min, long max) throws SetupException {
        if (value < min || value > max) {
            throw SetupException.usage(flag + " must be between " + min + " and " + max + ", got " + value);
        }
    }
}
