package io.epp.kvevents.zmq;

import com.dynatrace.hash4j.hashing.Hashing;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.Set;
import java.util.concurrent.atomic.AtomicLongArray;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The subscriber's counters and its log. Any thread may call. */
final class SubscriberStats {
    private static final Logger LOG = LoggerFactory.getLogger(KvEventSubscriber.class);
    private static final int REMEMBERED_FAULTS = 16_384;
    private static final int MAX_QUOTED = 100;

    private final AtomicLongArray counts = new AtomicLongArray(EventCounter.values().length);
    /** A hash of each publisher and fault. */
    private final Set<Long> logged = new LinkedHashSet<>();

    void count(EventCounter counter) {
        count(counter, 1);
    }

    @SuppressWarnings("EnumOrdinal")
    void count(EventCounter counter, long more) {
        counts.addAndGet(counter.ordinal(), more);
    }

    @SuppressWarnings("EnumOrdinal")
    long total(EventCounter counter) {
        return counts.get(counter.ordinal());
    }

    void logOnce(String publisher, Fault fault, String cause) {
        if (isNew(publisher, fault)) {
            LOG.warn("KV events of {}: {}", publisher, cause);
        }
    }

    /** Logs a defect in the picker itself, with its stack trace. */
    void logOnce(String publisher, Throwable defect) {
        if (isNew(publisher + defect.getClass(), Fault.INTERNAL)) {
            LOG.error("KV events of {}: internal error", publisher, defect);
        }
    }

    /** Shortens and cleans text from a publisher, so that it is safe to log. */
    static String quoted(String text) {
        var quoted = new StringBuilder("\"");
        text.chars().limit(MAX_QUOTED).forEach(c -> quoted.append(c >= ' ' && c <= '~' ? (char) c : '?'));
        return quoted.append(text.length() > MAX_QUOTED ? "...\"" : "\"").toString();
    }

    private synchronized boolean isNew(String publisher, Fault fault) {
        boolean added = logged.add(Hashing.xxh3_64().hashCharsToLong(publisher + fault));
        if (logged.size() > REMEMBERED_FAULTS) {
            Iterator<Long> oldest = logged.iterator();
            oldest.next();
            oldest.remove();
        }
        return added;
    }
}
