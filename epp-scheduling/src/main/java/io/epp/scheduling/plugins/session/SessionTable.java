package io.epp.scheduling.plugins.session;

import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Sessions by a hash of what identifies them, so that a client cannot choose what an entry costs. */
final class SessionTable {
    private static final int MAX_KEYS = 20_000;

    private final Map<Long, Session> oldestFirst = new LinkedHashMap<>();

    /** Null if there is none, or it has been idle for longer than that. */
    @Nullable
    Session get(long key, long now, long lifeNanos) {
        Session session = oldestFirst.get(key);
        return session == null || isOver(session, now, lifeNanos) ? null : session;
    }

    void put(long key, Session session, long now, long lifeNanos) {
        oldestFirst.remove(key);
        oldestFirst.put(key, session);
        Iterator<Session> oldest = oldestFirst.values().iterator();
        while (oldest.hasNext() && (isOver(oldest.next(), now, lifeNanos) || oldestFirst.size() > MAX_KEYS)) {
            oldest.remove();
        }
    }

    private static boolean isOver(Session session, long now, long lifeNanos) {
        return session.running == 0 && now - session.lastSeenAt > lifeNanos;
    }
}
