package io.epp.testing;

import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.AppenderBase;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.stream.Stream;
import org.slf4j.LoggerFactory;

/** What the project logs, on any thread, while this is open. */
public final class CapturedLog extends AppenderBase<ILoggingEvent> implements AutoCloseable {
    private final Logger logger = (Logger) LoggerFactory.getLogger("io.epp");
    private final List<ILoggingEvent> events = new CopyOnWriteArrayList<>();

    public CapturedLog() {
        start();
        logger.addAppender(this);
    }

    @Override
    protected void append(ILoggingEvent event) {
        event.prepareForDeferredProcessing();
        events.add(event);
    }

    public List<String> lines() {
        return atLeast(Level.TRACE);
    }

    /** Warnings and errors. */
    public List<String> warnings() {
        return atLeast(Level.WARN);
    }

    /** The values of that field, in the lines that have it. */
    public List<String> fields(String name) {
        return events.stream()
                .flatMap(event -> Stream.ofNullable(event.getKeyValuePairs()).flatMap(List::stream))
                .filter(field -> field.key.equals(name))
                .map(field -> String.valueOf(field.value))
                .toList();
    }

    private List<String> atLeast(Level level) {
        return events.stream()
                .filter(event -> event.getLevel().isGreaterOrEqual(level))
                .map(ILoggingEvent::getFormattedMessage)
                .toList();
    }

    @Override
    public void close() {
        logger.detachAppender(this);
    }
}
