package io.epp.server;

import java.util.Arrays;

/**
 * Starts the {@code epp} command in the image. The programs there, such as {@code /app/epp}, are scripts whose interpreter
 * is the JVM, so the kernel passes the script's path as the first argument.
 */
public final class ImageMain {
    private ImageMain() {}

    public static void main(String[] arguments) {
        if (arguments[0].endsWith("pd-sidecar")) {
            arguments[0] = "sidecar";
            Main.main(arguments);
        } else {
            Main.main(Arrays.copyOfRange(arguments, 1, arguments.length));
        }
    }
}
