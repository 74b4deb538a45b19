package io.epp.server.pool;

import io.epp.scheduling.health.HealthMonitor;
import io.epp.server.body.request.BodyParser;
import io.epp.server.checks.Watchdog;
import io.epp.server.metrics.LabelLimits;
import io.epp.server.recording.TraceSettings;
import io.epp.server.request.Interpreter;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * All that one pool is built from.
 *
 * @param slowStart how long an endpoint that joins a busy pool takes to reach its full share
 * @param stallTimeout how long an engine may keep requests waiting with no progress
 * @param logsUsage whether each finished request gets a log line
 * @param trace null to record none
 */
public record PoolSettings(
        DiscoverySettings discovery,
        ConfigSettings config,
        ScrapeOverrides scraping,
        KvEventSettings kvEvents,
        ReplicaSettings replicas,
        Interpreter.Settings bodies,
        Duration slowStart,
        Duration stallTimeout,
        Watchdog.Mode preflight,
        EngineSecurity security,
        LabelLimits labels,
        boolean logsUsage,
        @Nullable TraceSettings trace) {

    public static final Duration DEFAULT_SLOW_START = Duration.ofSeconds(30);

    /** A pool with the defaults for everything else. */
    public static PoolSettings of(DiscoverySettings discovery, ConfigSettings config, KvEventSettings kvEvents) {
        return new PoolSettings(
                discovery,
                config,
                ScrapeOverrides.NONE,
                kvEvents,
                ReplicaSettings.ALONE,
                new Interpreter.Settings(new BodyParser(BodyParser.DEFAULT_MAX_DEPTH), false, false),
                DEFAULT_SLOW_START,
                HealthMonitor.DEFAULT_STALL_TIMEOUT,
                Watchdog.Mode.WARN,
                EngineSecurity.NONE,
                LabelLimits.DEFAULT,
                false,
                null);
    }

    /** The settings of one of many pools. */
    PoolSettings forPool(String name) {
        return new PoolSettings(
                new DiscoverySettings(List.of(), null, discovery.cluster().forPool(name)),
                config,
                scraping,
                kvEvents,
                replicas,
                bodies,
                slowStart,
                stallTimeout,
                preflight,
                security,
                labels,
                logsUsage,
                trace);
    }

    /** The pool's name in metrics. */
    String name() {
        return Objects.requireNonNullElse(discovery.cluster().name(), "default");
    }

    /** The name under which replicas find each other in the store. */
    public String storeName() {
        return discovery.cluster().namespace() + "/" + name();
    }

    /** Leaves out the key and the environment, which may hold secrets. */
    @Override
    public String toString() {
        return "the settings of " + storeName();
    }
}
