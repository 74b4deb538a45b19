package io.epp.server.tokens;

import io.epp.datastore.Clock;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Compares a tokenizer's count with the prompt tokens that the engine reports, for each kind of request. Tokens that
 * differ from the engine's match none of its blocks, which would be worse than matching approximately. Any thread.
 */
public final class CountAudit {
    /** How far a kind's tokens can be relied on. */
    enum Trust {
        /** No count has been compared yet. */
        UNTESTED,
        AGREED,
        /** A count has differed, so a match still earns credit but a miss proves nothing. */
        DOUBTED,
        /** The counts keep differing, so the tokens are not used. */
        REFUTED
    }

    /** A kind of request that is matched approximately, and the latest counts that differed. */
    public record Mismatch(String kind, String url, long tokenized, long reported) {}

    private static final int DIFFERENCES_TO_REFUTE = 3;
    private static final int AGREEMENTS_TO_CLEAR = 3;
    private static final long RETEST_NANOS = Duration.ofSeconds(5).toNanos();
    private static final long EVIDENCE_NANOS = Duration.ofMinutes(30).toNanos();

    private static final class Kind {
        int differences;
        int agreementsInARow;
        long epoch;
        long testedAt;

        @Nullable
        Mismatch latest;
    }

    private final Clock clock;

    /** Bounded, since a kind names only an API, a few fields and a model that an engine lists. */
    private final Map<String, Kind> kinds = new TreeMap<>();

    CountAudit(Clock clock) {
        this.clock = clock;
    }

    /** The refuted kinds that have had traffic lately. */
    public synchronized List<Mismatch> mismatches() {
        long now = clock.nanos();
        return kinds.values().stream()
                .filter(kind -> kind.differences >= DIFFERENCES_TO_REFUTE && now - kind.testedAt < EVIDENCE_NANOS)
                .map(kind -> Objects.requireNonNull(kind.latest))
                .toList();
    }

    synchronized Trust trustIn(String name) {
        Kind kind = kinds.get(name);
        if (kind == null) {
            return Trust.UNTESTED;
        }
        return kind.differences == 0
                ? Trust.AGREED
                : kind.differences < DIFFERENCES_TO_REFUTE ? Trust.DOUBTED : Trust.REFUTED;
    }

    /** Changes when a refuted kind is cleared, so that tokens remembered from before are not found again. */
    synchronized long epochOf(String name) {
        Kind kind = kinds.get(name);
        return kind == null ? 0 : kind.epoch;
    }

    /** Whether this caller should tokenize a request of a refuted kind, to see if the cause has been fixed. */
    synchronized boolean takesRetest(String name) {
        Kind kind = kinds.get(name);
        if (kind == null || clock.nanos() - kind.testedAt < RETEST_NANOS) {
            return false;
        }
        kind.testedAt = clock.nanos();
        return true;
    }

    /** KV events have shown an untested kind's tokens to be the engine's. */
    synchronized void confirm(String name) {
        kinds.computeIfAbsent(name, first -> new Kind());
    }

    synchronized void compare(String name, String url, long tokenized, long reported) {
        Kind kind = kinds.computeIfAbsent(name, first -> new Kind());
        kind.testedAt = clock.nanos();
        if (tokenized != reported) {
            kind.latest = new Mismatch(name, url, tokenized, reported);
            kind.differences = Math.min(kind.differences + 1, DIFFERENCES_TO_REFUTE);
            kind.agreementsInARow = 0;
        } else if (kind.differences > 0 && ++kind.agreementsInARow == AGREEMENTS_TO_CLEAR) {
            kind.epoch += kind.differences == DIFFERENCES_TO_REFUTE ? 1 : 0;
            kind.differences = 0;
        }
    }
}
