package io.epp.scheduling.health;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import java.time.Duration;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Remembers where each prompt has just failed. A client's retry can then go elsewhere, and a prompt that fails everywhere
 * is not held against every engine. Call under the scheduler's lock.
 */
final class RecentFailures {
    private static final long NO_PROMPT = 0;
    private static final int MAX_PROMPTS = 1024;
    private static final int MAX_ENDPOINTS = 8;
    private static final long LIFE = Duration.ofSeconds(30).toNanos();

    private record Failed(List<Endpoint> endpoints, long at) {}

    private final Map<Long, Failed> oldestFirst = new LinkedHashMap<>();

    /** The endpoints on which this prompt has failed since it was last answered. */
    List<Endpoint> of(long prompt, long now) {
        forgetOld(now);
        Failed failed = oldestFirst.get(prompt);
        return failed == null ? List.of() : failed.endpoints();
    }

    void add(long prompt, Endpoint endpoint, long now) {
        if (prompt == NO_PROMPT) {
            return;
        }
        List<Endpoint> endpoints = Stream.concat(Stream.of(endpoint), of(prompt, now).stream())
                .distinct()
                .limit(MAX_ENDPOINTS)
                .toList();
        remove(prompt);
        oldestFirst.put(prompt, new Failed(endpoints, now));
    }

    void remove(long prompt) {
        oldestFirst.remove(prompt);
    }

    private void forgetOld(long now) {
        for (Iterator<Failed> oldest = oldestFirst.values().iterator(); oldest.hasNext(); oldest.remove()) {
            if (now - oldest.next().at() < LIFE && oldestFirst.size() < MAX_PROMPTS) {
                return;
            }
        }
    }

    /** It needs the whole prompt, which a request has only until its body is released. */
    static long keyOf(Request request) {
        long key = request.prompt().sequences().isEmpty() ? NO_PROMPT : request.cacheScope();
        for (Prompt.Sequence sequence : request.prompt().sequences()) {
            key = 31 * key + (sequence.blocks() == 0 ? 0 : sequence.hash(sequence.blocks() - 1));
        }
        return key;
    }
}
