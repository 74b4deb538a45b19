package io.epp.server.pool;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.scheduling.Policy;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.admission.Ticket;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.SaturationDetector;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.metrics.LabelLimits;
import io.epp.server.metrics.Metrics;
import io.epp.testing.CapturedLog;
import io.epp.testing.ManualClock;
import io.epp.testing.Pools;
import java.time.Duration;
import java.util.SplittableRandom;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class AdmissionThreadTest {
    private static final String CONFIG = """
            apiVersion: llm-d.ai/v1
            kind: EndpointPickerConfig
            featureGates: [flowControl]
            plugins: [{type: faulty-detector}]
            flowControl: {saturationDetector: {pluginRef: faulty-detector}, defaultRequestTTL: 10ms}
            """;

    @Test
    void detectorThatThrowsOnceIsLoggedAndTheQueueGoesOn() throws Exception {
        assertThatQueueSurvives(
                () -> {
                    throw new IllegalStateException();
                },
                "the plugin faulty-detector failed");
    }

    @Test
    void errorThatNoPluginCallCatchesIsLoggedAndTheQueueGoesOn() throws Exception {
        assertThatQueueSurvives(
                () -> {
                    throw new InternalError();
                },
                "flow control failed");
    }

    /** The detector says that the pool is full, except that its first call from the queue's thread outlasts the TTL and fails. */
    private static void assertThatQueueSurvives(Runnable fault, String logLine) throws Exception {
        Thread test = Thread.currentThread();
        var clock = new ManualClock();
        var failed = new AtomicBoolean();
        SaturationDetector detector = (endpoints, now, reserving) -> {
            if (!Thread.currentThread().equals(test) && !failed.getAndSet(true)) {
                clock.advance(Duration.ofSeconds(1));
                fault.run();
            }
            return 1;
        };
        Datastore datastore = Pools.of(1);
        var metrics = new Metrics(datastore, clock, "pool", LabelLimits.DEFAULT);
        var timer = Executors.newSingleThreadScheduledExecutor();
        Policy policy = new ConfigLoader(1 << 20, PluginType.withoutParameters("faulty-detector", () -> detector))
                .load("test", CONFIG)
                .policy();
        var scheduler = new Scheduler(policy, datastore, clock, new SplittableRandom(1), metrics.plugins());

        try (var log = new CapturedLog();
                var thread = new AdmissionThread(scheduler, datastore, clock, metrics.flow(), 1000, timer)) {
            var ticket = new Ticket(1, null, null, new Ticket.Observer() {});
            var decision = thread.admission.submit(ticket, Request.OPAQUE, "");

            eventually(() -> assertThat(decision).isDone());
            eventually(() -> assertThat(log.warnings()).anyMatch(line -> line.startsWith(logLine)));
        } finally {
            timer.shutdownNow();
        }
    }
}
