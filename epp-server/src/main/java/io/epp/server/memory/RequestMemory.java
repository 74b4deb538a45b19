package io.epp.server.memory;

import static java.util.Objects.requireNonNull;

import io.epp.datastore.Clock;
import io.epp.datastore.support.Tally;
import io.epp.datastore.support.Throttle;
import java.time.Duration;
import java.util.EnumMap;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The one budget for all that clients, gateways and engines' answers make a process hold. Whatever holds memory has a {@link Hold}
 * and asks before it grows, so that only the request which asks for more is refused. Any thread may call.
 */
public final class RequestMemory {
    /** An eighth of each limit on the heap is kept for small requests. */
    static final int RESERVE_DIVISOR = 8;

    private static final Logger LOG = LoggerFactory.getLogger(RequestMemory.class);

    /** The first two are on the heap and share a limit. The others are direct buffers. */
    public enum Part {
        BODIES("request bodies in progress fill their share of memory (--max-held-bodies-size)"),
        STREAMS("open requests and connections fill their share of memory"),
        /** Messages from the gateway that have only partly arrived. */
        ARRIVING("messages that are arriving from the gateway fill their share of memory"),
        /** What may pile up in the transport while a request is queued or its reader is slow. */
        UNREAD("queued uploads and slow readers fill their share of memory");

        private final String shortage;

        Part(String shortage) {
            this.shortage = shortage;
        }

        private boolean isOnHeap() {
            return this == BODIES || this == STREAMS;
        }
    }

    private final MemoryShares shares;
    private final Map<Part, AtomicLong> used = new EnumMap<>(Part.class);
    private final Tally<Part> refusals = new Tally<>(Part.class);
    private final Throttle warnings;

    public RequestMemory(MemoryShares shares, Clock clock) {
        this.shares = shares;
        warnings = new Throttle(clock, Duration.ofSeconds(30));
        Stream.of(Part.values()).forEach(part -> used.put(part, new AtomicLong()));
    }

    public MemoryShares shares() {
        return shares;
    }

    public long used(Part part) {
        return requireNonNull(used.get(part)).get();
    }

    public long limit(Part part) {
        return switch (part) {
            case BODIES -> shares.bodies();
            case STREAMS -> shares.requests();
            case ARRIVING -> Math.max(shares.heap() / 5, 3L * shares.largestBody() / 2);
            case UNREAD -> shares.heap() / 8;
        };
    }

    public Tally<Part> refusals() {
        return refusals;
    }

    /** A hold of no bytes. */
    public Hold hold(Part part) {
        return new Hold(part);
    }

    /**
     * The larger a hold on the heap is, the more it must leave free, so small requests still fit once large ones do not. Direct
     * buffers keep a quarter. Answers that are under way may use both reserves.
     */
    private synchronized boolean take(Part part, long more, long size, boolean isUrgent) {
        long limit = limit(part);
        long weight = isUrgent ? 0 : size;
        boolean fits = part.isOnHeap()
                ? fitsIn(limit, used(part) + more, weight)
                        && fitsIn(shares.requests(), used(Part.BODIES) + used(Part.STREAMS) + more, weight)
                : used(part) + more <= (isUrgent ? limit : limit - limit / 4);
        if (fits) {
            add(part, more);
        }
        return fits;
    }

    private static boolean fitsIn(long limit, long total, long size) {
        return total <= limit - Math.min(limit / RESERVE_DIVISOR, RESERVE_DIVISOR * size);
    }

    private void add(Part part, long change) {
        requireNonNull(used.get(part)).addAndGet(change);
    }

    /** One owner's bytes in one part. For one thread. */
    public final class Hold implements AutoCloseable {
        private final Part part;
        private long bytes;

        private Hold(Part part) {
            this.part = part;
        }

        public long bytes() {
            return bytes;
        }

        /** Says whether it now has that size. A refusal is counted and logged. */
        public boolean tryResize(long size) {
            return tryResize(size, false);
        }

        /** The same. It is urgent if it is for an answer that is under way. */
        public boolean tryResize(long size, boolean isUrgent) {
            if (size <= bytes) {
                set(size);
            } else if (take(part, size - bytes, size, isUrgent)) {
                bytes = size;
            } else {
                refusals.add(part);
                if (warnings.allows(part.name())) {
                    LOG.warn(
                            "{}: {} of {} bytes are in use, so requests that ask for more are refused",
                            part.shortage,
                            used(part),
                            limit(part));
                }
            }
            return bytes == size;
        }

        /** Counts memory that is held already. The requests that follow make up for any excess. */
        public void set(long size) {
            if (size != bytes) {
                add(part, size - bytes);
                bytes = size;
            }
        }

        /** Why it could not grow, for the client. */
        public String shortage() {
            return part.shortage + "; try again shortly";
        }

        /** It may be used again afterwards. */
        @Override
        public void close() {
            set(0);
        }
    }
}
