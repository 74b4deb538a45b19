package io.epp.datastore.kubernetes;

import static java.util.concurrent.TimeUnit.NANOSECONDS;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.fleet.NamedPool;
import io.epp.datastore.rules.ModelRules;
import io.fabric8.kubernetes.client.KubernetesClient;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps a datastore's members, and the model rules, in step with a cluster. Informers only fill their stores and wake
 * one thread, which makes every change. The methods may be called from any thread.
 */
public final class KubernetesDiscovery implements AutoCloseable {
    /** How long an optional kind that neither lists nor refuses may hold back readiness. */
    static final Duration PATIENCE_FOR_RULES = Duration.ofSeconds(15);

    private static final Logger LOG = LoggerFactory.getLogger(KubernetesDiscovery.class);
    private static final long CHECK_INTERVAL = Duration.ofMillis(200).toNanos();
    private static final long SHORTEST_REST = Duration.ofMillis(10).toNanos();
    private static final long LONGEST_REST = Duration.ofMillis(100).toNanos();

    private final Semaphore changes = new Semaphore(0);
    private final Thread thread = new Thread(this::run, "epp-kubernetes-discovery");
    private final Clock clock;
    private final ResourceCaches caches;
    private final PoolSource source;
    private final Tracker poolTracker;
    private final @Nullable RuleTracker ruleTracker;
    private long lastUnappliedAt;
    private String lastFault = "";

    private volatile ModelRules rules = ModelRules.EMPTY;
    private volatile List<NamedPool> pools = List.of();
    private volatile @Nullable String problem;
    private volatile @Nullable String selection;
    private volatile boolean ready;
    private volatile boolean connected;
    private volatile boolean closed;

    private KubernetesDiscovery(
            KubernetesClient client, PoolSource source, Datastore datastore, Clock clock, boolean withRules) {
        this.clock = clock;
        this.source = source;
        lastUnappliedAt = clock.nanos();
        caches = new ResourceCaches(client, source.namespace(), clock, changes::release);
        if (source instanceof PoolSource.Fleet fleet) {
            poolTracker = new FleetTracker(fleet, caches);
            ruleTracker = new RuleTracker(
                    new RuleReader(
                            fleet.group(),
                            pool -> fleet.names().isEmpty() || fleet.names().contains(pool)),
                    caches);
        } else {
            poolTracker = new PoolTracker(source, caches, new Membership(source.namespace(), datastore));
            ruleTracker = withRules && source instanceof PoolSource.Pool pool
                    ? new RuleTracker(new RuleReader(pool.group(), pool.name()::equals), caches)
                    : null;
        }
    }

    /** Returns at once. A fleet leaves the given datastore empty. Trouble with the API is logged and retried, never thrown. */
    public static KubernetesDiscovery start(KubernetesClient client, PoolSource source, Datastore datastore) {
        return start(client, source, datastore, Clock.SYSTEM);
    }

    static KubernetesDiscovery start(KubernetesClient client, PoolSource source, Datastore datastore, Clock clock) {
        return new KubernetesDiscovery(client, source, datastore, clock, true).started();
    }

    /** For members alone, so it needs no permission to read objectives or rewrites. */
    public static KubernetesDiscovery startWithoutRules(
            KubernetesClient client, PoolSource source, Datastore datastore) {
        return new KubernetesDiscovery(client, source, datastore, Clock.SYSTEM, false).started();
    }

    private KubernetesDiscovery started() {
        thread.setDaemon(true);
        thread.start();
        return this;
    }

    /** Whether the pool exists and its pods and rules have been read in full. An outage does not change it. */
    public boolean isReady() {
        return ready;
    }

    /** False before the first list, during an outage, and while the pool or the pods are refused to us. */
    public boolean isConnected() {
        return connected;
    }

    /** Why the pool or its pods cannot be read just now, if so. */
    public @Nullable String problem() {
        return problem;
    }

    /** What the pool selects, in words; null until that is known. */
    public @Nullable String selection() {
        return selection;
    }

    /** The result never changes, so a request may keep it. */
    public ModelRules rules() {
        return rules;
    }

    /** The pools of a {@link PoolSource.Fleet}, oldest first, each with its own members and rules. There are none until it is ready. */
    public List<NamedPool> pools() {
        return pools;
    }

    /** Stops the watches. The endpoints stay in the datastore, and the client stays open. */
    @Override
    public void close() {
        closed = true;
        changes.release();
        try {
            thread.join();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void run() {
        try (caches) {
            while (!closed) {
                long began = System.nanoTime();
                pollGuarded();
                // A pass costs time in the size of the pool. Resting lets a burst of events share the next one.
                NANOSECONDS.sleep(Math.max(SHORTEST_REST, Math.min(2 * (System.nanoTime() - began), LONGEST_REST)));
                if (changes.tryAcquire(CHECK_INTERVAL, NANOSECONDS)) {
                    changes.drainPermits();
                }
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void pollGuarded() {
        try {
            poll(clock.nanos());
        } catch (RuntimeException e) {
            // If this thread ended, the pool would freeze while it looked healthy.
            if (!e.toString().equals(lastFault)) {
                LOG.error("could not apply a change from Kubernetes", e);
            }
            lastFault = e.toString();
        }
    }

    private void poll(long now) {
        poolTracker.poll(now);
        if (ruleTracker != null) {
            ruleTracker.poll(now);
            applyRules(ruleTracker);
        }
        problem = caches.problem();
        selection = poolTracker.describe();
        connected = caches.checkConnection();
        if (!poolTracker.isApplied()) {
            lastUnappliedAt = now;
            ready = false;
        } else if (ruleTracker == null
                || ruleTracker.isAnswered()
                || now - lastUnappliedAt > PATIENCE_FOR_RULES.toNanos()) {
            pools = poolTracker.pools();
            ready = true;
        } else if (ready) {
            pools = poolTracker.pools();
        }
    }

    private void applyRules(RuleTracker tracker) {
        if (source instanceof PoolSource.Pool pool) {
            rules = tracker.rulesOf(pool.name(), poolTracker.labelsOf(pool.name()));
        } else {
            poolTracker
                    .pools()
                    .forEach(pool -> pool.setRules(tracker.rulesOf(pool.name(), poolTracker.labelsOf(pool.name()))));
            tracker.retain(poolTracker.pools());
        }
    }
}
