package io.epp.scheduling.plugins.session;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.EndpointState;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.Objects;

/** The sessions that have a place in each endpoint's KV cache. One that is idle past a grace period gives its place up when room is needed. */
final class Residents {
    /** Short sessions could otherwise fill a large cache with very many entries. */
    private static final long LEAST_TOKENS = 1024;

    private static final class Cache {
        /** Each session's tokens, the one used longest ago first. */
        final Map<Session, Long> oldestFirst = new LinkedHashMap<>();

        long tokens;
    }

    private final EndpointState<Cache> caches = new EndpointState<>();

    boolean has(Session session) {
        return session.home != null && cacheOf(session.home).oldestFirst.containsKey(session);
    }

    /** Gives the session a place on its home, at its present size, as the one used last. */
    void seat(Session session) {
        if (session.home != null) {
            unseat(session);
            long tokens = Math.max(LEAST_TOKENS, session.tokens());
            Cache cache = cacheOf(session.home);
            cache.oldestFirst.put(session, tokens);
            cache.tokens += tokens;
        }
    }

    /** Call it before the session's home changes. */
    void unseat(Session session) {
        if (session.home != null) {
            Cache cache = cacheOf(session.home);
            cache.tokens -= Objects.requireNonNullElse(cache.oldestFirst.remove(session), 0L);
        }
    }

    /** The tokens that are free there, or could be freed by pausing idle sessions.  */
    double room(Endpoint endpoint, double capacity, long idleSince) {
        Cache cache = cacheOf(endpoint);
        long needed = cache.tokens;
        for (Map.Entry<Session, Long> resident : cache.oldestFirst.entrySet()) {
            if (resident.getKey().lastSeenAt - idleSince > 0) {
                break;
            }
            needed -= resident.getKey().running == 0 ? resident.getValue() : 0;
        }
        return capacity - (double) needed;
    }

    boolean fits(double tokens, Endpoint endpoint, double capacity, long idleSince) {
        return room(endpoint, capacity, idleSince) >= tokens;
    }

    /** Pauses idle sessions, the longest idle first, until the rest fit. */
    void makeRoom(Endpoint endpoint, double capacity, long idleSince) {
        Cache cache = cacheOf(endpoint);
        var oldest = cache.oldestFirst.entrySet().iterator();
        while ((double) cache.tokens > capacity && oldest.hasNext()) {
            Map.Entry<Session, Long> resident = oldest.next();
            // Far past the capacity, even recent ones cannot be cached, and keeping them would only take memory.
            if (resident.getKey().lastSeenAt - idleSince > 0 && (double) cache.tokens < 2 * capacity) {
                break;
            }
            if (resident.getKey().running == 0) {
                cache.tokens -= resident.getValue();
                oldest.remove();
            }
        }
    }

    private Cache cacheOf(Endpoint endpoint) {
        return caches.getOrCreate(endpoint, Cache::new);
    }
}
