package io.epp.server.cli.support;

import org.slf4j.LoggerFactory;

/** Keeps a command running until the process is told to stop. */
public final class Signals {
    private Signals() {}

    /** Never returns: SIGTERM or Ctrl-C closes the resource and ends the process with status 0. */
    public static int runUntilSignalled(AutoCloseable resource) throws InterruptedException {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                resource.close();
            } catch (Exception e) {
                LoggerFactory.getLogger(Signals.class).warn("the shutdown was cut short", e);
            }
            // The JVM's own status would be 143, which Kubernetes shows as an error.
            Runtime.getRuntime().halt(0);
        }));
        Thread.currentThread().join();
        return 0;
    }
}
