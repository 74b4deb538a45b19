package io.epp.server.pool;

import com.google.common.collect.Sets;
import io.epp.datastore.fleet.NamedPool;
import io.epp.datastore.support.Throttle;
import io.epp.server.checks.Watchdog;
import io.epp.server.log.Logging;
import io.epp.server.request.PoolChooser;
import io.epp.server.request.PoolServices;
import io.epp.server.request.Rejection;
import io.epp.server.support.SetupException;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.slf4j.MDC;

/** Starts and stops many pools, and their ports, as discovery finds and loses them. One thread makes every change. */
final class Fleet implements Pools {
    private static final Logger LOG = LoggerFactory.getLogger(Fleet.class);
    private static final long PERIOD_MILLIS = 200;
    private static final Duration RETRY = Duration.ofSeconds(3);

    /** One pool that discovery has found. */
    private static final class Slot {
        @Nullable
        Pool running;

        String problem = "";
        long retryAt = System.nanoTime();
    }

    /** The pools that name one port, and those of them that run. */
    private record Claims(List<String> names, List<Pool> running) {}

    private final PoolSettings settings;
    private final SharedServices shared;
    private final PoolConnection connection;
    private final ModelDirectory directory;
    private final Throttle faults;
    private final ScheduledExecutorService thread =
            Executors.newSingleThreadScheduledExecutor(new DefaultThreadFactory("epp-pools", true));
    private final Map<NamedPool, Slot> slots = new HashMap<>();
    private boolean isClosed;
    private volatile List<PoolStatus> statuses = List.of();
    private volatile Map<Integer, Claims> byPort = Map.of();
    private volatile long totalWeight;
    private volatile boolean hasLoaded;

    Fleet(PoolSettings settings, SharedServices shared) throws SetupException {
        this.settings = settings;
        this.shared = shared;
        ConfigCheck.common(settings, shared.resources.clock);
        if (settings.preflight() == Watchdog.Mode.STRICT) {
            LOG.warn(
                    "--preflight=strict acts as warn with many pools, since one pool must not keep the others from serving");
        }
        directory = new ModelDirectory(shared.stored, shared.resources.clock);
        shared.resources.page.counter(
                "epp_requests_without_pool_total",
                "Requests that were refused before a pool was chosen",
                "reason",
                ModelDirectory.Miss.class,
                directory.misses::of);
        faults = new Throttle(shared.resources.clock, Duration.ofMinutes(5));
        connection = Discovery.startFleet(settings.discovery(), false, shared.resources);
        shared.resources.page.gauge(
                "epp_pools",
                "Pools that serve, or why they do not",
                "state",
                PoolStatus.State.class,
                state -> statuses.stream().filter(pool -> pool.state() == state).count());
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored") // Each round catches its own faults.
    public void serveOn(Ports ports) {
        Runnable round = () -> {
            try {
                reconcile(ports);
            } catch (RuntimeException fault) {
                if (faults.allows("round")) {
                    LOG.error("following the pools failed, and goes on", fault);
                }
            }
        };
        round.run();
        thread.scheduleWithFixedDelay(round, PERIOD_MILLIS, PERIOD_MILLIS, TimeUnit.MILLISECONDS);
    }

    private synchronized void reconcile(Ports ports) {
        if (isClosed || !connection.isLoaded()) {
            return;
        }
        List<NamedPool> found = connection.pools();
        totalWeight = found.stream().mapToLong(Fleet::weightOf).sum();
        // The old go first, since a pool that was made anew may need what its namesake has bound.
        Sets.difference(slots.keySet(), Set.copyOf(found)).immutableCopy().forEach(this::stop);
        found.forEach(this::startIfDue);
        publish(found, ports);
        hasLoaded = true;
    }

    /** The memory for indexes is divided by the pools' sizes. */
    private static long weightOf(NamedPool pool) {
        return pool.datastore().snapshot().endpoints().size() + 1L;
    }

    private long indexBytesOf(NamedPool pool) {
        long own = weightOf(pool);
        return settings.config().indexBytes() / Math.max(own, totalWeight) * own;
    }

    private void startIfDue(NamedPool pool) {
        Slot slot = slots.computeIfAbsent(pool, first -> new Slot());
        if (slot.running != null || System.nanoTime() - slot.retryAt < 0) {
            return;
        }
        MDC.put(Logging.POOL, pool.name());
        try {
            slot.running = new Pool(
                    settings.forPool(pool.name()), new FleetMember(pool, connection, () -> indexBytesOf(pool)), shared);
        } catch (SetupException | RuntimeException fault) {
            pool.datastore().unsubscribeAll();
            slot.problem = fault instanceof SetupException ? String.valueOf(fault.getMessage()) : fault.toString();
            slot.retryAt = System.nanoTime() + RETRY.toNanos();
        } finally {
            MDC.remove(Logging.POOL);
        }
    }

    /** Requests that are running go on to their end. */
    private void stop(NamedPool pool) {
        Pool running = Objects.requireNonNull(slots.remove(pool)).running;
        if (running != null) {
            running.services().admission().stopQueuing();
            running.close();
        }
        LOG.info("the pool {} is no longer served", pool.name());
    }

    private void publish(List<NamedPool> found, Ports ports) {
        Map<Integer, Claims> claimed = new HashMap<>();
        for (NamedPool pool : found) {
            int port = pool.port();
            if (port != NamedPool.NO_PORT && !ports.isShared(port)) {
                Claims claims =
                        claimed.computeIfAbsent(port, first -> new Claims(new ArrayList<>(), new ArrayList<>()));
                claims.names().add(pool.name());
                runningOf(pool).forEach(claims.running()::add);
            }
        }
        directory.update(found.stream().flatMap(this::runningOf).toList());
        byPort = claimed;
        Map<Integer, String> unopened = ports.keepOpen(claimed.keySet());
        Map<String, PoolStatus> next = new LinkedHashMap<>();
        found.forEach(pool -> next.put(pool.name(), statusOf(pool, unopened)));
        if (settings.discovery().file() == null) {
            settings.discovery().cluster().poolNames().forEach(name -> next.computeIfAbsent(name, PoolStatus::missing));
        }
        Set<PoolStatus> before = Set.copyOf(statuses);
        statuses = List.copyOf(next.values());

        statuses.stream().filter(status -> !before.contains(status)).forEach(Fleet::announce);
    }

    private Stream<Pool> runningOf(NamedPool pool) {
        return Stream.ofNullable(Objects.requireNonNull(slots.get(pool)).running);
    }

    private PoolStatus statusOf(NamedPool pool, Map<Integer, String> unopened) {
        Slot slot = Objects.requireNonNull(slots.get(pool));
        int port = pool.port();
        if (slot.running == null) {
            return PoolStatus.broken(pool, slot.problem);
        }
        Claims claims = byPort.get(port);
        return PoolStatus.of(pool, claims == null ? List.of() : claims.names(), unopened.get(port), slot.running);
    }

    private static void announce(PoolStatus pool) {
        if (pool.state() == PoolStatus.State.SERVING) {
            LOG.info(
                    "serving the pool {} {}",
                    pool.name(),
                    pool.port() == NamedPool.NO_PORT ? "by model" : "on port " + pool.port());
        } else {
            LOG.error(
                    "the pool {} has a fault: {}. Fix: {}",
                    pool.name(),
                    pool.problem(),
                    pool.findings().get(0).fix());
        }
    }

    @Override
    public List<Pool> running() {
        return statuses.stream()
                .map(PoolStatus::running)
                .filter(Objects::nonNull)
                .toList();
    }

    @Override
    public List<PoolStatus> statuses() {
        return statuses;
    }

    @Override
    public PoolConnection connection() {
        return connection;
    }

    @Override
    public boolean allowsReadiness() {
        return hasLoaded;
    }

    @Override
    public PoolChooser onPort(int port) {
        return new PoolChooser() {
            @Override
            public @Nullable PoolServices only() {
                Claims claims = byPort.get(port);
                return claims != null
                                && claims.names().size() == 1
                                && claims.running().size() == 1
                        ? claims.running().get(0).services()
                        : null;
            }

            @Override
            public PoolServices choose(String model, String storedId) throws Rejection {
                Claims claims = byPort.get(port);
                return directory.choose(claims == null ? List.of() : claims.running(), model, storedId);
            }
        };
    }

    @Override
    public PoolChooser byModel() {
        return directory;
    }

    @Override
    public synchronized void close() {
        isClosed = true;
        thread.shutdown();
        running().forEach(Pool::close);
        connection.close();
    }
}
