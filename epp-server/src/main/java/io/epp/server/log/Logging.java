package io.epp.server.log;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.LoggerContext;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.ConsoleAppender;
import java.util.List;
import org.slf4j.LoggerFactory;
import org.slf4j.MDC;
import org.slf4j.bridge.SLF4JBridgeHandler;

/** Sends all logging to standard error as JSON lines. */
public final class Logging {
    /** Below every {@code -v} level: for commands whose output is a report. */
    public static final int WARNINGS_ONLY = -1;

    /** Its lines are written at any verbosity, since they were asked for. */
    public static final String USAGE_LOGGER = "io.epp.usage";

    /** The key of a thread's logging context, and of its lines, that names one of many pools. */
    public static final String POOL = "pool";

    private Logging() {}

    public static void configure(int verbosity) {
        var context = (LoggerContext) LoggerFactory.getILoggerFactory();
        context.reset();
        var encoder = new JsonLineEncoder();
        encoder.setContext(context);
        encoder.start();
        var appender = new ConsoleAppender<ILoggingEvent>();
        appender.setContext(context);
        appender.setTarget("System.err");
        appender.setEncoder(encoder);
        appender.start();

        // Libraries stay at warnings whatever the verbosity: their debug lines quote the bytes on the wire.
        Logger root = context.getLogger(Logger.ROOT_LOGGER_NAME);
        root.setLevel(Level.WARN);
        root.addAppender(appender);
        context.getLogger("io.epp").setLevel(levelOf(verbosity));
        context.getLogger(USAGE_LOGGER).setLevel(Level.INFO);
        // Discovery reports a broken watch once, with its cause; these would add a stack trace for every retry.
        for (String noisy : List.of(
                "informers.impl.cache.Reflector",
                "dsl.internal.AbstractWatchManager",
                "dsl.internal.VersionUsageUtils",
                "jdkhttp.JdkWebSocketImpl")) {
            context.getLogger("io.fabric8.kubernetes.client." + noisy).setLevel(Level.OFF);
        }
        SLF4JBridgeHandler.removeHandlersForRootLogger();
        SLF4JBridgeHandler.install();
    }

    private static Level levelOf(int verbosity) {
        if (verbosity < 0) {
            return Level.WARN;
        }
        return verbosity <= 2 ? Level.INFO : verbosity == 3 ? Level.DEBUG : Level.TRACE;
    }

    /** Runs the task with the pool that this thread's lines name now. */
    public static Runnable withPresentPool(Runnable task) {
        String pool = MDC.get(POOL);
        return pool == null
                ? task
                : () -> {
                    MDC.put(POOL, pool);
                    try {
                        task.run();
                    } finally {
                        MDC.remove(POOL);
                    }
                };
    }
}
