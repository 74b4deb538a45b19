package io.epp.server.pool;

import io.epp.datastore.Clock;
import io.epp.datastore.scrape.ScrapeLoop;
import io.epp.datastore.support.ByteQuota;
import io.epp.datastore.support.HeapShare;
import io.epp.kvevents.zmq.KvEventLoop;
import io.epp.server.metrics.MetricsPage;
import io.epp.server.models.KeptLists;
import io.epp.server.state.StoreClient;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import io.epp.server.tls.ClientContexts;
import io.netty.util.concurrent.DefaultThreadFactory;
import java.io.IOException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The threads, the memory and the store's client that the inputs of all pools share. Any thread may call. */
public final class PoolResources implements AutoCloseable {
    private static final int MODEL_CALLS_AT_ONCE = 32;
    private static final int FLEET_CHECKS_AT_ONCE = 4;

    final Clock clock;
    final MetricsPage page;
    final boolean isFleet;

    /** For short tasks that never block. */
    final ScheduledExecutorService timer = newTimer("epp-timer", 1);

    final ScheduledExecutorService flowControl = newTimer("epp-flow-control", 1);
    final ScheduledExecutorService checks;
    final ThreadPoolExecutor modelCalls = new ThreadPoolExecutor(
            MODEL_CALLS_AT_ONCE,
            MODEL_CALLS_AT_ONCE,
            2,
            TimeUnit.SECONDS,
            new LinkedBlockingQueue<>(),
            new DefaultThreadFactory("epp-models", true),
            new ThreadPoolExecutor.DiscardPolicy());
    final KeptLists modelLists = new KeptLists(HeapShare.MODEL_LISTS.bytes());
    final ByteQuota tokenizerCalls = new ByteQuota(HeapShare.TOKENIZER_CALLS.bytes());
    final ClientContexts tls = new ClientContexts();
    final ScrapeLoop scrapes = new ScrapeLoop();

    private final Closer closer = new Closer();
    private final KvEventSettings kvSettings;
    private @Nullable KvEventLoop kvEvents;
    private @Nullable StoreClient store;

    /** The page is the process's. */
    public PoolResources(PoolSettings settings, boolean isFleet, MetricsPage page, Clock clock) {
        this.clock = clock;
        this.page = page;
        this.isFleet = isFleet;
        kvSettings = settings.kvEvents();
        checks = newTimer("epp-checks", isFleet ? FLEET_CHECKS_AT_ONCE : 1);
        modelCalls.allowCoreThreadTimeOut(true);
        closer.own(tls);
        closer.own(scrapes);
        page.memory("model_lists", modelLists::bytes, modelLists::limit);
        page.memory("metrics_pages", scrapes.pageMemory()::used, scrapes.pageMemory()::limit);
    }

    private static ScheduledExecutorService newTimer(String name, int threads) {
        var timer = new ScheduledThreadPoolExecutor(
                threads, new DefaultThreadFactory(name, true), new ThreadPoolExecutor.DiscardPolicy());
        timer.setRemoveOnCancelPolicy(true);
        return timer;
    }

    /** Its thread starts with the first subscription. */
    synchronized KvEventLoop kvEvents() throws IOException {
        if (kvEvents == null) {
            kvEvents = closer.own(
                    new KvEventLoop(clock, Clock.SYSTEM, kvSettings.wantedMessageBytes(), HeapShare.KV_EVENTS.bytes()));
            page.memory("kv_events", kvEvents::usedBytes, HeapShare.KV_EVENTS::bytes);
            page.memory("tokenizer_calls", tokenizerCalls::used, tokenizerCalls::limit);
        }
        return kvEvents;
    }

    synchronized StoreClient clientOf(ReplicaSettings.Store settings) throws SetupException {
        if (store == null) {
            store = closer.own(settings.open());
        }
        return store;
    }

    @Override
    public synchronized void close() {
        Stream.of(timer, flowControl, checks, modelCalls).forEach(ExecutorService::shutdownNow);
        closer.close();
    }
}
