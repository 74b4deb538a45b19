package io.epp.server.state;

import com.google.common.util.concurrent.Uninterruptibles;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.support.HeapShare;
import io.epp.datastore.support.Tally;
import io.epp.datastore.support.Throttle;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.sharing.ReplicaInbox;
import io.epp.scheduling.sharing.ReplicaOutbox;
import io.epp.scheduling.sharing.StoredResponses;
import io.epp.server.metrics.MetricsPage;
import io.lettuce.core.LettuceFutures;
import io.lettuce.core.RedisFuture;
import io.lettuce.core.XAddArgs;
import io.lettuce.core.XReadArgs;
import io.lettuce.core.api.StatefulRedisConnection;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.security.SecureRandom;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One thread appends this replica's news to two capped streams, and one for each stream applies what the others
 * append. The streams are read apart because a store in cluster mode refuses one read of keys in two slots. The stream of
 * placements is also the history from which a new replica catches up. No request waits for any of the threads.
 */
public final class SharedState implements AutoCloseable {
    public static final String STARTING = "it has not answered yet";

    private static final Logger LOG = LoggerFactory.getLogger(SharedState.class);

    private static final int KEPT_PLACEMENTS = 10_000;
    private static final int KEPT_LOADS = 1_000;

    private static final long BEAT_MILLIS = 1000;
    private static final Duration KEY_LIFE = Duration.ofHours(1);

    /** Lets a busy replica's news share a round trip. */
    private static final long GATHER_MILLIS = 2;

    private final StoreClient client;
    private final String placementsKey;
    private final String loadKey;
    private final Clock clock;
    private final Datastore datastore;
    private final Scheduler scheduler;
    private final long placementBytes;
    private final long peerBytes;
    private final Semaphore hasNews = new Semaphore(0);
    private final ReplicaOutbox outbox;
    private final ReplicaInbox inbox;
    private final StreamReader loadStream;
    private final StreamReader placementStream;
    private final Tally<ReplicaInbox.Receipt> receipts = new Tally<>(ReplicaInbox.Receipt.class);
    private final Throttle warnings;
    private final Link writer = new Link("epp-state-out", this::write);
    private final Link loadReader = new Link("epp-state-load", this::readLoad);
    private final Link placementReader = new Link("epp-state-placements", this::readPlacements);
    private final List<Link> links = List.of(loadReader, placementReader, writer);
    private final AtomicLong lost = new AtomicLong();
    private int unconfirmed;
    private long reportedDrops;

    private volatile boolean closed;

    /**
     * Placements are read once the pool is loaded, since those of unknown endpoints are skipped.
     *
     * @param sharers by how many the memory for the store is divided
     */
    public SharedState(
            StoreClient client,
            String pool,
            Scheduler scheduler,
            Datastore datastore,
            StoredResponses stored,
            int sharers,
            MetricsPage metrics,
            Clock clock) {
        this.scheduler = scheduler;
        placementBytes = HeapShare.PLACEMENTS.bytes() / sharers;
        peerBytes = HeapShare.PEER_LOAD.bytes() / sharers;
        this.client = client;
        this.clock = clock;
        this.datastore = datastore;
        placementsKey = StoreClient.keyOf(pool, StoreClient.PLACEMENTS);
        loadKey = StoreClient.keyOf(pool, StoreClient.LOAD);
        warnings = new Throttle(clock, Duration.ofMinutes(5));
        long self = new SecureRandom().nextLong();
        // Placements that are being written exist three times: as hashes, as messages and in the connection's buffer.
        outbox = new ReplicaOutbox(self, datastore, hasNews::release, placementBytes / 3);
        inbox = new ReplicaInbox(self, scheduler, datastore, peerBytes, stored);
        loadStream = new StreamReader(loadKey, this::apply);
        placementStream = new StreamReader(placementsKey, this::apply);
        scheduler.observe("shared-state", outbox);
        metrics.gauge(
                "epp_state_store_connected", "0 while this replica goes on alone", () -> problem() == null ? 1 : 0);
        metrics.memory("state_store", this::usedBytes, this::limitBytes);
        metrics.gauge("epp_state_peers", "Other replicas heard from lately", inbox::count);
        metrics.gauge("epp_state_peer_requests", "Requests that those replicas have in flight", () ->
                (double) inbox.requests());
        metrics.counter(
                "epp_state_messages_total",
                "Messages read from the store",
                "result",
                ReplicaInbox.Receipt.class,
                receipts::of);
        metrics.counter(
                "epp_state_dropped_placements_total",
                "Placements given up, because the store was down or slow",
                () -> outbox.dropped() + lost.get());
        metrics.counter(
                "epp_state_oversize_entries_total",
                "Entries in the store that were too large to read",
                client::oversizeEntries);
        links.forEach(link -> link.thread.start());
    }

    /** The placements that wait to be written, and the other replicas' load. */
    public long usedBytes() {
        return outbox.waitingBytes() + inbox.bytes();
    }

    public long limitBytes() {
        return placementBytes + peerBytes;
    }

    /** Tells the other replicas which endpoint holds the response whose id has that key. */
    public void onStored(long idKey, Endpoint endpoint) {
        outbox.onStored(idKey, endpoint);
    }

    /** Why nothing is shared; null while all is well. */
    public @Nullable String problem() {
        return links.stream()
                .map(link -> link.problem)
                .filter(Objects::nonNull)
                .findFirst()
                .orElse(null);
    }

    private void write(StatefulRedisConnection<String, byte[]> connection) throws InterruptedException {
        lost.addAndGet(unconfirmed);
        unconfirmed = 0;
        // Tokens that were used while the store was down would reach the others as one burst.
        var unused = outbox.takeTenants(scheduler, false);
        var commands = connection.async();
        long nextBeat = System.nanoTime();
        while (!closed) {
            boolean isBeat = System.nanoTime() - nextBeat >= 0;
            List<RedisFuture<?>> replies = new ArrayList<>();
            hasNews.drainPermits();
            // The load goes first: taking it is what lets the next pick wake this thread.
            for (byte[] load : Stream.of(outbox.takeLoad(isBeat), outbox.takeTenants(scheduler, isBeat))
                    .filter(Objects::nonNull)
                    .toList()) {
                replies.add(commands.xadd(
                        loadKey,
                        XAddArgs.Builder.maxlen(KEPT_LOADS).approximateTrimming(),
                        Map.of(StreamReader.FIELD, load)));
            }
            List<byte[]> placements = outbox.takePlacements();
            for (byte[] placement : placements) {
                replies.add(commands.xadd(
                        placementsKey,
                        XAddArgs.Builder.maxlen(KEPT_PLACEMENTS).approximateTrimming(),
                        Map.of(StreamReader.FIELD, placement)));
            }
            if (isBeat) {
                nextBeat = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(BEAT_MILLIS);
                replies.add(commands.expire(loadKey, KEY_LIFE));
                replies.add(commands.expire(placementsKey, KEY_LIFE));
            }
            unconfirmed = placements.size();
            if (!LettuceFutures.awaitAll(StoreClient.TIMEOUT, replies.toArray(RedisFuture<?>[]::new))) {
                throw new IllegalStateException("no answer in " + StoreClient.TIMEOUT.toSeconds() + " s");
            }
            unconfirmed = 0;
            writer.onWorking();
            if (outbox.dropped() > reportedDrops && warnings.allows("dropped")) {
                reportedDrops = outbox.dropped();
                LOG.warn(
                        "{} placements have found no room to wait for the state store, and were given up",
                        reportedDrops);
            }
            if (hasNews.tryAcquire(nextBeat - System.nanoTime(), TimeUnit.NANOSECONDS)) {
                Thread.sleep(GATHER_MILLIS);
            }
        }
    }

    private void readLoad(StatefulRedisConnection<String, byte[]> connection) throws InterruptedException {
        // Load from before now may be a dead replica's, and the living repeat theirs within a second.
        loadStream.skipToEnd(connection);
        awaitPool(connection, loadKey, loadReader);
        while (!closed) {
            loadStream.readNext(connection);
            expirePeers();
        }
    }

    private void readPlacements(StatefulRedisConnection<String, byte[]> connection) throws InterruptedException {
        awaitPool(connection, placementsKey, placementReader);
        while (!closed) {
            placementStream.readNext(connection);
        }
    }

    @SuppressWarnings("unchecked") // Lettuce takes the offsets as generic varargs.
    private void awaitPool(StatefulRedisConnection<String, byte[]> connection, String key, Link link)
            throws InterruptedException {
        // An account may lack just this command, and the next read may be a long way off.
        connection.sync().xread(XReadArgs.StreamOffset.latest(key));
        link.onWorking();
        while (datastore.snapshot().endpoints().isEmpty()) {
            Thread.sleep(20);
        }
    }

    private synchronized void expirePeers() {
        inbox.expire(clock.nanos());
    }

    private synchronized void apply(byte[] message) {
        ReplicaInbox.Receipt receipt = inbox.receive(message, clock.nanos());
        receipts.add(receipt);
        if (receipt == ReplicaInbox.Receipt.NO_ROOM && warnings.allows(receipt.name())) {
            LOG.warn(
                    "the load of {} other replicas fills its {} bytes, so a message is skipped; its sender's load is still seen in scrapes",
                    inbox.count(),
                    peerBytes);
        }
        if ((receipt == ReplicaInbox.Receipt.OTHER_VERSION || receipt == ReplicaInbox.Receipt.DAMAGED)
                && warnings.allows(receipt.name())) {
            LOG.warn(
                    "a message in the state store is {}, and is skipped; its sender's load is still seen in scrapes",
                    receipt == ReplicaInbox.Receipt.DAMAGED ? "damaged" : "from a release with another format");
        }
    }

    @Override
    public void close() {
        closed = true;
        for (Link link : links) {
            link.thread.interrupt();
            Uninterruptibles.joinUninterruptibly(link.thread, StoreClient.TIMEOUT);
        }
    }

    private interface Work {
        void runOn(StatefulRedisConnection<String, byte[]> connection) throws InterruptedException;
    }

    /** A thread with a connection of its own, which it opens again a second after any fault. */
    private final class Link {

        final Thread thread;
        volatile @Nullable String problem = STARTING;

        Link(String name, Work work) {
            thread = new DefaultThreadFactory(name, true).newThread(() -> keep(work));
        }

        void onWorking() {
            if (problem != null) {
                problem = null;
                if (problem() == null) {
                    LOG.info("sharing load and placements through the state store");
                }
            }
        }

        private void keep(Work work) {
            try {
                while (!closed) {
                    try (var connection = client.connect()) {
                        work.runOn(connection);
                    } catch (IOException | RuntimeException fault) {
                        onFault(client.describe(fault));
                    }
                    Thread.sleep(BEAT_MILLIS);
                }
            } catch (InterruptedException closing) {
                Thread.currentThread().interrupt();
            }
        }

        private void onFault(String cause) {
            boolean wasWorking = problem() == null;
            problem = cause;
            if (!closed && (warnings.allows("down") || wasWorking)) {
                LOG.warn("the state store does not work ({}), so this replica goes on alone", cause);
            }
            if (this == loadReader) {
                expirePeers();
            }
        }
    }
}
