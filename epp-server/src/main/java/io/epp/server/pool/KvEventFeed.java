package io.epp.server.pool;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.kvevents.EventSink;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.Subscription;
import io.epp.kvevents.zmq.KvEventSubscriber;
import io.epp.scheduling.Policy;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.config.KeptState;
import io.epp.scheduling.plugins.prefix.PrecisePrefixCacheProducer;
import io.epp.scheduling.plugins.prefix.TokenProducer;
import io.epp.server.kvevents.EventSources;
import io.epp.server.metrics.KvMetrics;
import io.epp.server.metrics.Metrics;
import io.epp.server.support.SetupException;
import io.epp.server.tls.ClientTls;
import io.epp.server.tls.EngineAccess;
import io.epp.server.tokens.Tokenizing;
import java.io.IOException;
import java.util.List;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * What feeds the precise index, if the config has one: the engines' events, and tokens for text. When a reload removes the
 * index, it is fed for as long as {@link KeptState} keeps it, so that it is still true if the next config claims it.
 */
final class KvEventFeed implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(KvEventFeed.class);

    private static final long EXPIRY_POLL_MILLIS = 200;

    private final PoolResources resources;
    private final KvEventSettings settings;
    private final boolean hasPeers;
    private final ClientTls.@Nullable Settings flagsTls;
    private final boolean onlyLooks;
    private final Datastore datastore;
    private final Tokenizing.Engines engines;
    private final Metrics metrics;
    private final Clock clock;
    private @Nullable Feed feed;
    private boolean isWatched;
    private @Nullable EngineAccess tokensAccess;
    private volatile KvMetrics.@Nullable Watched running;
    private volatile @Nullable EventSources sources;

    /** Null unless the subscription runs for an index that the config in use does not read. */
    private volatile @Nullable Future<?> expiry;

    /** A subscription outlives a reload that leaves it as it is, and so do the blocks that it brought. */
    private static final class Feed implements EventSink {
        final Subscription subscription;
        volatile PrecisePrefixCacheProducer producer;

        Feed(Subscription subscription, PrecisePrefixCacheProducer producer) {
            this.subscription = subscription;
            this.producer = producer;
        }

        @Override
        public void apply(Endpoint rank, String model, List<KvEvent> events) {
            producer.apply(rank, model, events);
        }

        @Override
        public void joinedLate(Endpoint rank) {
            producer.joinedLate(rank);
        }

        @Override
        public void forget(Endpoint rank) {
            producer.forget(rank);
        }
    }

    KvEventFeed(
            PoolSettings pool,
            boolean onlyLooks,
            Tokenizing.Engines engines,
            Metrics metrics,
            PoolResources resources) {
        this.resources = resources;
        settings = pool.kvEvents();
        hasPeers = pool.replicas().hasPeers();
        flagsTls = pool.security().tls();
        this.onlyLooks = onlyLooks;
        this.engines = engines;
        datastore = engines.datastore();
        this.metrics = metrics;
        clock = resources.clock;
    }

    /** Any thread. */
    @Nullable
    Tokenizing tokens() {
        KvMetrics.Watched now = running();
        return now == null ? null : now.tokens();
    }

    /** Any thread. */
    KvMetrics.@Nullable Watched running() {
        return expiry == null ? running : null;
    }

    /** Null while the engines are not asked where they publish. Any thread. */
    @Nullable
    EventSources sources() {
        return expiry == null ? sources : null;
    }

    /** If the new socket cannot be bound, the old subscription is started again. */
    synchronized void apply(Policy policy) throws SetupException {
        var declared = policy.ofKind(PrecisePrefixCacheProducer.class);
        if (declared.isEmpty()) {
            if (running != null && expiry == null) {
                long deadline = clock.nanos() + KeptState.GRACE.toNanos();
                expiry = resources.timer.scheduleWithFixedDelay(
                        () -> stopIfPast(deadline), EXPIRY_POLL_MILLIS, EXPIRY_POLL_MILLIS, TimeUnit.MILLISECONDS);
            }
            if (onlyLooks) {
                // The doctor also tells of events that nothing listens to.
                sources = new EventSources(datastore, clock, engines.access(), null, resources.timer);
            }
            if (settings.isAnyGiven()) {
                LOG.warn(
                        "the KV event flags have no effect: nothing in the config reads a {}. With no config, --kv-events or --kv-events-port adds one",
                        PrefixProducer.PRECISE);
            }
            return;
        }
        KvMetrics.Watched before = running;
        try {
            run(declared.get(0).plugin());
        } catch (SetupException e) {
            if (before != null) {
                run(before.producer());
            }
            throw e;
        }
        cancelExpiry();
    }

    private synchronized void stopIfPast(long deadline) {
        if (expiry != null && clock.nanos() - deadline >= 0) {
            stop();
            cancelExpiry();
        }
    }

    private void cancelExpiry() {
        Future<?> pending = expiry;
        expiry = null;
        if (pending != null) {
            pending.cancel(false);
        }
    }

    private void run(PrecisePrefixCacheProducer producer) throws SetupException {
        ClientTls tls = renderTls(producer.tokens());
        Subscription subscription = settings.over(producer.subscription());
        if (onlyLooks) {
            subscription = subscription.withoutBinding();
        }
        KvMetrics.Watched before = running;
        if (before != null
                && feed != null
                && feed.subscription.equals(subscription)
                && feed.producer.index().equals(producer.index())) {
            feed.producer = producer;
            boolean sameTokens = producer.tokens().isSetLike(before.producer().tokens())
                    && engines.access().get().equals(tokensAccess);
            running = new KvMetrics.Watched(
                    producer,
                    before.events(),
                    sameTokens ? before.tokens() : tokensFor(producer, tls, before.events()));
            return;
        }
        stop();
        var sink = new Feed(subscription, producer);
        try {
            var events = KvEventSubscriber.start(datastore, subscription, sink, resources.kvEvents());
            if (settings.isMessageSizeGiven() && events.maxMessageBytes() < settings.wantedMessageBytes()) {
                LOG.warn(
                        "--max-kv-event-size is {} bytes, but this heap has room for messages of only {} bytes; raise the memory limit for more",
                        settings.wantedMessageBytes(),
                        events.maxMessageBytes());
            }
            feed = sink;
            sources = new EventSources(datastore, clock, engines.access(), events, resources.timer);
            running = new KvMetrics.Watched(producer, events, tokensFor(producer, tls, events));
        } catch (IOException e) {
            throw SetupException.failure(e.getMessage() + "; change kvEventsConfig.zmqEndpoint");
        }
        if (!isWatched) {
            isWatched = true;
            new KvMetrics(metrics, datastore, () -> running).register();
        }
    }

    /** A render service with no certificates in the config gets those of the flags. Only the config can waive the check of its own. */
    private @Nullable ClientTls renderTls(TokenProducer tokens) throws SetupException {
        TokenProducer.Render render = tokens.render();
        var own = ClientTls.Settings.of(
                !render.insecureSkipVerify(), render.caCertPath(), render.clientCertPath(), render.clientKeyPath());
        if (!render.url().startsWith("https:")) {
            return null;
        }
        return own.equals(ClientTls.Settings.of(true, null, null, null)) && flagsTls != null
                ? resources.tls.of(flagsTls.verifying(ClientTls.Verify.FULL))
                : resources.tls.of(own);
    }

    private Tokenizing tokensFor(
            PrecisePrefixCacheProducer producer, @Nullable ClientTls tls, KvEventSubscriber events) {
        tokensAccess = engines.access().get();
        return new Tokenizing(
                producer,
                tls,
                () -> producer.index().hasPublishers() || events.connectedPublishers() > 0,
                hasPeers,
                engines,
                clock);
    }

    @Override
    public synchronized void close() {
        cancelExpiry();
        stop();
    }

    private void stop() {
        KvMetrics.Watched last = running;
        running = null;
        feed = null;
        EventSources asked = sources;
        sources = null;
        if (asked != null) {
            asked.close();
        }
        if (last != null) {
            last.events().close();
        }
    }
}
