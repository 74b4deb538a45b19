package io.epp.server.pool;

import com.google.common.base.Throwables;
import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.support.Throttle;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.plugins.settings.Dcgm;
import io.epp.server.support.Reservation;
import io.epp.server.support.SetupException;
import io.epp.server.support.SideCalls;
import io.epp.server.tls.ClientTls;
import io.epp.server.tls.EngineAccess;
import java.net.URI;
import java.net.http.HttpRequest;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Reads the DCGM exporters' pages while the config has a {@code dcgm-extractor}. */
final class GpuPoller implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(GpuPoller.class);
    private static final long TICK_MILLIS = 250;
    private static final int CALLS_AT_ONCE = 16;
    private static final int MAX_PAGE_BYTES = 1 << 20;
    private static final Duration TIMEOUT = Duration.ofSeconds(2);
    private static final Pattern SAMPLE =
            Pattern.compile("DCGM_FI_DEV_GPU_UTIL(?:\\{(.*)})?\\s+(\\d{1,9}(?:\\.\\d+)?)(?:\\s.*)?");
    private static final Pattern POD = Pattern.compile("(?:^|,)\\s*pod=\"([^\"]+)\"");

    private final Scheduler scheduler;
    private final PoolResources resources;
    private final Throttle warnings;
    private final Future<?> ticks;
    private final AtomicInteger callers = new AtomicInteger();
    private long lastRoundAt = System.nanoTime() - TimeUnit.DAYS.toNanos(1);

    GpuPoller(Scheduler scheduler, PoolResources resources) {
        this.scheduler = scheduler;
        this.resources = resources;
        warnings = new Throttle(resources.clock, Duration.ofMinutes(10));
        ticks = resources.timer.scheduleWithFixedDelay(
                () -> scheduler.policy().ofKind(Dcgm.Readings.class).stream()
                        .findFirst()
                        .ifPresent(readings -> roundIfDue(readings.plugin())),
                0,
                TICK_MILLIS,
                TimeUnit.MILLISECONDS);
    }

    private void roundIfDue(Dcgm.Readings readings) {
        Dcgm.Source source = readings.source();
        if (callers.get() > 0
                || System.nanoTime() - lastRoundAt < source.interval().toNanos()) {
            return;
        }
        lastRoundAt = System.nanoTime();
        readings.utilization().keySet().removeIf(Endpoint::hasLeft);
        Queue<List<Endpoint>> hosts = new ConcurrentLinkedQueue<>(scheduler.pool().endpoints().stream()
                .collect(Collectors.groupingBy(endpoint -> hostOf(endpoint, source)))
                .values());
        callers.set(CALLS_AT_ONCE);
        for (int i = 0; i < CALLS_AT_ONCE; i++) {
            askNext(hosts, readings);
        }
    }

    private static String hostOf(Endpoint endpoint, Dcgm.Source source) {
        EndpointSpec.PodPort pod = endpoint.spec().pod();
        return source.useNodeAddress() && pod != null && !pod.nodeIp().isEmpty()
                ? pod.nodeIp()
                : endpoint.address().ip();
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The last step handles a failure.
    private void askNext(Queue<List<Endpoint>> hosts, Dcgm.Readings readings) {
        List<Endpoint> endpoints = hosts.poll();
        if (endpoints == null) {
            callers.decrementAndGet();
            return;
        }
        var memory = new Reservation(resources.tokenizerCalls);
        CompletableFuture.completedFuture(readings.source())
                .thenCompose(source -> ask(source, hostOf(endpoints.get(0), source), memory))
                .whenCompleteAsync(
                        (reply, fault) -> {
                            String page = fault == null && reply.status() == 200
                                    ? reply.body().toStringUtf8()
                                    : "";
                            memory.close();
                            for (Endpoint endpoint : endpoints) {
                                Double share = utilizationIn(
                                        page,
                                        endpoint.spec().pod() == null
                                                ? endpoint.spec().name()
                                                : endpoint.spec().pod().name());
                                readings.utilization().compute(endpoint, (same, before) -> share);
                                if (share == null && warnings.allows("none")) {
                                    LOG.warn(
                                            "the DCGM exporter gives no GPU utilization for {}: {}",
                                            endpoint,
                                            fault != null
                                                    ? Throwables.getRootCause(fault)
                                                            .toString()
                                                    : "its page, of status " + reply.status()
                                                            + ", has no DCGM_FI_DEV_GPU_UTIL for that pod");
                                }
                            }
                            askNext(hosts, readings);
                        },
                        resources.modelCalls);
    }

    private CompletableFuture<SideCalls.Reply> ask(Dcgm.Source source, String host, Reservation memory) {
        try {
            var access = new EngineAccess(
                    source.scheme().equals("https")
                            ? resources.tls.of(ClientTls.Settings.of(!source.insecureSkipVerify(), null, null, null))
                            : null,
                    "");
            return SideCalls.send(
                    access.http(),
                    HttpRequest.newBuilder(URI.create(access.urlOf(new Address(host, source.port())) + source.path()))
                            .build(),
                    TIMEOUT,
                    MAX_PAGE_BYTES,
                    memory);
        } catch (SetupException e) {
            return CompletableFuture.failedFuture(e);
        }
    }

    /** That of the pod's busiest GPU, from 0 to 1; null if the page has none. A sample that names no pod counts for any. */
    static @Nullable Double utilizationIn(String page, String pod) {
        return page.lines()
                .map(SAMPLE::matcher)
                .filter(Matcher::matches)
                .filter(sample -> {
                    Matcher named = POD.matcher(Objects.requireNonNullElse(sample.group(1), ""));
                    return !named.find() || named.group(1).equals(pod);
                })
                .map(sample -> Math.min(1, Double.parseDouble(sample.group(2)) / 100))
                .max(Double::compare)
                .orElse(null);
    }

    @Override
    public void close() {
        ticks.cancel(false);
    }
}
