package io.epp.server;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.kvevents.Subscription;
import io.epp.kvevents.zmq.KvEventSubscriber;
import io.epp.scheduling.Policy;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.plugins.PrecisePrefixCacheProducer;
import io.epp.server.metrics.KvMetrics;
import io.epp.server.metrics.Metrics;
import io.epp.server.tokens.Tokenizing;
import java.io.IOException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** What feeds a config's precise index: the engines' events, and tokens for text. */
record PrecisePath(KvEventSubscriber events, Tokenizing tokens) implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(PrecisePath.class);

    /** Null if the policy has no precise index. */
    static @Nullable PrecisePath start(
            ServerOptions options, Policy policy, Datastore datastore, Metrics metrics, Clock clock)
            throws CommandException {
        var declared = policy.ofKind(PrecisePrefixCacheProducer.class);
        if (declared.isEmpty()) {
            if (options.kvEvents.isAnyGiven()) {
                LOG.warn(
                        "the KV event flags have no effect: nothing in the config reads a {}. "
                                + "With no config, --kv-events-port adds one",
                        PrefixProducer.PRECISE);
            }
            return null;
        }
        PrecisePrefixCacheProducer producer = declared.get(0).plugin();
        Subscription subscription = options.kvEvents.over(producer.subscription(), options.serving.bindAddress);
        KvEventSubscriber events;
        try {
            events = KvEventSubscriber.start(
                    datastore, subscription, producer, clock, options.kvEvents.maxMessageBytes());
        } catch (IOException e) {
            throw CommandException.failure(e.getMessage() + "; change kvEventsConfig.zmqEndpoint");
        }
        var tokens = new Tokenizing(
                producer.tokens(),
                producer::tokenMemoryBytes,
                () -> producer.index().hasPublishers() || events.connectedPublishers() > 0,
                datastore,
                clock);
        new KvMetrics(metrics, datastore).watch(producer, events, tokens);
        return new PrecisePath(events, tokens);
    }

    @Override
    public void close() {
        events.close();
    }
}
