package io.epp.testing;

import java.time.Duration;

/** Waits for another thread's work. The limit only ends a broken test; it asserts nothing about speed. */
public final class Eventually {
    private static final Duration LIMIT = Duration.ofSeconds(Long.getLong("epp.patience", 60));

    public interface Check {
        void run() throws Exception;
    }

    private Eventually() {}

    /** Repeats the assertions until they hold. */
    public static void eventually(Check check) throws Exception {
        long deadline = System.nanoTime() + LIMIT.toNanos();
        while (true) {
            try {
                check.run();
                return;
            } catch (AssertionError notYet) {
                if (System.nanoTime() - deadline > 0) {
                    throw notYet;
                }
                Thread.sleep(10);
            }
        }
    }
}
