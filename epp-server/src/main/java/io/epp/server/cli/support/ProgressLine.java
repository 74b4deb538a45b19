package io.epp.server.cli.support;

import java.io.PrintWriter;
import java.time.Duration;

/** Progress that rewrites one line on a terminal, and prints a line every few seconds anywhere else. Any thread. */
public final class ProgressLine implements AutoCloseable {
    @SuppressWarnings("SystemConsoleNull") // Only JDKs 22 to 24 have a console without a terminal.
    public static final boolean TERMINAL = System.console() != null;

    private static final long PERIOD_NANOS = (TERMINAL ? Duration.ofMillis(200) : Duration.ofSeconds(5)).toNanos();

    private final PrintWriter out;
    private long lastShown = System.nanoTime();
    private int width;

    public ProgressLine(PrintWriter out) {
        this.out = out;
    }

    public synchronized void show(String text) {
        long now = System.nanoTime();
        if (now - lastShown < PERIOD_NANOS) {
            return;
        }
        lastShown = now;
        if (TERMINAL) {
            overwrite(text);
        } else {
            out.println(text);
        }
    }

    @Override
    public synchronized void close() {
        if (width > 0) {
            overwrite("");
        }
    }

    private void overwrite(String text) {
        out.print(text + " ".repeat(Math.max(0, width - text.length())) + "\r");
        out.flush();
        width = text.length();
    }
}
