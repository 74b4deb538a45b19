package io.epp.server.models;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import io.epp.datastore.ScrapeNote;
import io.epp.datastore.support.Throttle;
import io.epp.server.tls.EngineAccess;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.Executor;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import javax.net.ssl.HttpsURLConnection;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Asks each engine for its model list once its metrics page has been read, and again now and then. No request waits
 * for it, and an engine that fails to answer keeps its last list. Any thread may call.
 */
public final class ModelPoller implements AutoCloseable {
    public static final String USER_AGENT = "epp-model-list";

    private static final Logger LOG = LoggerFactory.getLogger(ModelPoller.class);
    private static final Duration REFRESH = Duration.ofSeconds(30);
    private static final Duration FIRST_RETRY = Duration.ofSeconds(2);

    /** A large pool's refresh is stretched so that it asks no more often than this. */
    private static final Duration BETWEEN_CALLS = Duration.ofMillis(50);

    private static final long ROUND_MILLIS = 100;
    private static final int CALLS_AT_ONCE = 4;
    private static final int TIMEOUT_MILLIS = 3000;

    /** One port's state. It is guarded by the poller. */
    private static final class Engine {
        @Nullable
        EngineModels list;

        long dueAt;
        int failures;
        boolean isAsked;
        boolean wantsKey;

        Engine(long now) {
            dueAt = now;
        }
    }

    private final Datastore datastore;
    private final Clock clock;
    private final Supplier<EngineAccess> access;
    private final Throttle warnings;
    private final Executor threads;
    private final Future<?> rounds;
    private final KeptLists lists;
    private final Queue<Address> due = new ArrayDeque<>();
    private Map<Address, Engine> engines = Map.of();
    private @Nullable PoolSnapshot followed;
    private int callers;
    private long failedCalls;
    private boolean hasChanged;
    private boolean isRefreshAsked;
    private long refreshAskedAt;
    private boolean isClosed;
    private volatile ModelCatalog catalog = ModelCatalog.EMPTY;

    /**
     * Starts asking.
     *
     * @param threads for the calls, which block
     */
    public ModelPoller(
            Datastore datastore,
            Clock clock,
            Supplier<EngineAccess> access,
            KeptLists lists,
            ScheduledExecutorService timer,
            Executor threads) {
        this.lists = lists;
        this.threads = threads;
        this.datastore = datastore;
        this.clock = clock;
        this.access = access;
        warnings = new Throttle(clock, Duration.ofHours(1));
        rounds = timer.scheduleWithFixedDelay(this::round, 0, ROUND_MILLIS, TimeUnit.MILLISECONDS);
    }

    public ModelCatalog catalog() {
        return catalog;
    }

    /** An engine has not found a model, so the lists may be out of date. They are asked for again, up to ten times as often as usual. */
    public synchronized void refreshSoon() {
        long now = clock.nanos();
        if (!isRefreshAsked || now - refreshAskedAt >= refreshNanos() / 10) {
            isRefreshAsked = true;
            refreshAskedAt = now;
            engines.values().stream().filter(engine -> engine.failures == 0).forEach(engine -> engine.dueAt = now);
        }
    }

    /** Calls that brought no list, or one that did not fit. */
    public synchronized long failedCalls() {
        return failedCalls;
    }

    /** Whether the engine's last answer was a refusal for want of the right key. */
    public synchronized boolean wantsKey(Address address) {
        Engine engine = engines.get(address);
        return engine != null && engine.wantsKey;
    }

    /** Whether the engine is yet to answer or fail for the first time. */
    public synchronized boolean isAwaited(Endpoint endpoint) {
        Engine engine = engines.get(endpoint.address());
        ScrapeNote note = endpoint.scrapeNote();
        return (note == null || note.failure() == null)
                && (engine == null || (catalog.listOf(endpoint.address()) == null && engine.failures == 0));
    }

    private synchronized void round() {
        if (isClosed) {
            return;
        }
        PoolSnapshot pool = datastore.snapshot();
        long now = clock.nanos();
        if (!pool.equals(followed)) {
            follow(pool, now);
        }
        for (Endpoint endpoint : pool.endpoints()) {
            Engine engine = Objects.requireNonNull(engines.get(endpoint.address()));
            ScrapeNote note = endpoint.scrapeNote();
            if (note == null || note.failure() != null) {
                // It may come back with another model.
                engine.dueAt = now;
            } else if (!engine.isAsked && now - engine.dueAt >= 0) {
                engine.isAsked = true;
                due.add(endpoint.address());
            }
        }
        for (; callers < Math.min(CALLS_AT_ONCE, due.size()); callers++) {
            threads.execute(this::askThoseDue);
        }
        if (hasChanged) {
            hasChanged = false;
            Map<Address, EngineModels> known = new HashMap<>();
            engines.forEach((address, engine) -> known.compute(address, (same, none) -> engine.list));
            catalog = new ModelCatalog(known, known.size() == engines.size());
        }
    }

    private void follow(PoolSnapshot pool, long now) {
        Map<Address, Engine> present = new HashMap<>();
        for (Endpoint endpoint : pool.endpoints()) {
            present.computeIfAbsent(endpoint.address(), address -> engines.getOrDefault(address, new Engine(now)));
        }
        engines.forEach((address, engine) -> lists.remove(present.containsKey(address) ? null : engine.list));
        engines = present;
        followed = pool;
        due.retainAll(present.keySet());
        hasChanged = true;
    }

    private void askThoseDue() {
        for (Address address = nextDue(); address != null; address = nextDue()) {
            int status = 0;
            try {
                HttpURLConnection call = open(address);
                try {
                    status = call.getResponseCode();
                    onList(address, read(call, status));
                } finally {
                    call.disconnect();
                }
            } catch (IOException | RuntimeException e) {
                onFailure(address, status, String.valueOf(e.getMessage()));
            }
        }
    }

    private synchronized @Nullable Address nextDue() {
        Address next = isClosed ? null : due.poll();
        callers -= next == null ? 1 : 0;
        return next;
    }

    private HttpURLConnection open(Address address) throws IOException {
        EngineAccess way = access.get();
        String authorization = way.authorization();
        var call = (HttpURLConnection)
                URI.create(way.urlOf(address) + "/v1/models").toURL().openConnection(java.net.Proxy.NO_PROXY);
        if (way.tls() != null) {
            ((HttpsURLConnection) call).setSSLSocketFactory(way.tls().context().getSocketFactory());
        }
        call.setInstanceFollowRedirects(false);
        call.setConnectTimeout(TIMEOUT_MILLIS);
        call.setReadTimeout(TIMEOUT_MILLIS);
        call.setRequestProperty("Connection", "close");
        call.setRequestProperty("User-Agent", USER_AGENT);
        if (!authorization.isEmpty()) {
            call.setRequestProperty("Authorization", authorization);
        }
        return call;
    }

    private EngineModels read(HttpURLConnection call, int status) throws IOException {
        if (status != 200) {
            throw new IOException("it answered " + status);
        }
        return EngineModels.parse(call.getInputStream(), lists.limit());
    }

    private synchronized void onList(Address address, EngineModels list) throws IOException {
        Engine engine = engines.get(address);
        if (engine != null) {
            EngineModels kept = lists.replace(engine.list, list);
            hasChanged |= !kept.equals(engine.list);
            engine.list = kept;
            engine.failures = 0;
            engine.wantsKey = false;
            askAgain(engine, refreshNanos());
        }
    }

    private synchronized void onFailure(Address address, int status, String cause) {
        Engine engine = engines.get(address);
        if (engine == null || isClosed) {
            return;
        }
        failedCalls++;
        engine.wantsKey = status == 401 || status == 403;
        askAgain(engine, Math.min(refreshNanos(), FIRST_RETRY.toNanos() << Math.min(engine.failures++, 20)));
        if (warnings.allows(Integer.toString(status))) {
            LOG.info(
                    "GET {}/v1/models failed ({}), so that engine's aliases and adapters may be unknown",
                    access.get().urlOf(address),
                    cause);
        }
    }

    private void askAgain(Engine engine, long afterNanos) {
        engine.isAsked = false;
        engine.dueAt = clock.nanos() + afterNanos;
    }

    private long refreshNanos() {
        return Math.max(REFRESH.toNanos(), BETWEEN_CALLS.toNanos() * engines.size());
    }

    @Override
    public synchronized void close() {
        isClosed = true;
        rounds.cancel(false);
        engines.values().forEach(engine -> lists.remove(engine.list));
        engines = Map.of();
    }
}
