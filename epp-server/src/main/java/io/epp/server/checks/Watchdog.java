package io.epp.server.checks;

import io.epp.datastore.support.Throttle;
import io.epp.server.checks.Finding.Status;
import io.epp.server.decisions.DecisionLog;
import io.epp.server.log.Logging;
import io.epp.server.metrics.Metrics;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Runs the checks in a running server, in the background, and reports them as series and in the log. */
public final class Watchdog implements AutoCloseable {
    /** How the server treats the checks that need no traffic. */
    public enum Mode {
        WARN,
        STRICT,
        OFF
    }

    private static final Logger LOG = LoggerFactory.getLogger(Watchdog.class);
    private static final long PERIOD_MILLIS = 1000;

    private final @Nullable Preflight preflight;
    private final TrafficChecks traffic;
    private final Throttle lines;
    private final Future<?> rounds;
    private final Set<Check> logged = EnumSet.noneOf(Check.class);
    private volatile List<Finding> findings = List.of();
    private volatile boolean hasPassed;

    public Watchdog(
            PoolView view, DecisionLog decisions, Mode mode, Metrics metrics, ScheduledExecutorService threads) {
        preflight = mode == Mode.OFF ? null : new Preflight(view);
        traffic = new TrafficChecks(view, decisions);
        lines = new Throttle(view.clock(), Duration.ofMinutes(5));
        hasPassed = mode != Mode.STRICT;
        metrics.gauge(
                "epp_check_failures",
                "What each check finds failing",
                "check",
                Check.class,
                check -> count(check, Status.FAIL));
        metrics.gauge(
                "epp_check_warnings",
                "What each check finds doubtful",
                "check",
                Check.class,
                check -> count(check, Status.WARN));
        rounds = threads.scheduleWithFixedDelay(
                Logging.withPresentPool(this::roundGuarded), PERIOD_MILLIS / 4, PERIOD_MILLIS, TimeUnit.MILLISECONDS);
    }

    public List<Finding> findings() {
        return findings;
    }

    /** Whether the checks let the server be ready. It stays true, so that one bad pod cannot make it unready later. */
    public boolean allowsReadiness() {
        return hasPassed;
    }

    private long count(Check check, Status status) {
        return findings.stream()
                .filter(finding -> finding.check() == check && finding.status() == status)
                .count();
    }

    private void roundGuarded() {
        try {
            round();
        } catch (RuntimeException e) {
            if (lines.allows("fault")) {
                LOG.error("the checks failed to run", e);
            }
        }
    }

    /** Runs every check now. Any thread. */
    public synchronized void round() {
        List<Finding> all = new ArrayList<>(preflight == null ? List.of() : preflight.run());
        // A store that is down must not keep replicas from serving.
        if (all.stream()
                .filter(finding -> finding.check() != Check.STATE_STORE)
                .noneMatch(finding -> finding.status() == Status.FAIL || finding.status() == Status.PENDING)) {
            hasPassed = true;
        }
        all.addAll(traffic.run());
        Map<Check, List<Finding>> troubles = all.stream()
                .filter(Finding::isTrouble)
                .collect(Collectors.groupingBy(Finding::check, TreeMap::new, Collectors.toList()));
        troubles.forEach((check, found) -> {
            if (lines.allows(check.name())) {
                logged.add(check);
                Finding worst = Collections.max(found, Comparator.comparing(Finding::status));
                LOG.warn(
                        "check {} {}: {}: {}{}. Fix: {}",
                        check.label(),
                        worst.status() == Status.FAIL ? "fails" : "warns",
                        worst.subject(),
                        worst.detail(),
                        found.size() > 1 ? " (and " + (found.size() - 1) + " more)" : "",
                        worst.fix());
            }
        });
        for (Check check : List.copyOf(logged)) {
            if (!troubles.containsKey(check)) {
                logged.remove(check);
                LOG.info("check {} passes again", check.label());
            }
        }
        findings = List.copyOf(all);
    }

    @Override
    public void close() {
        rounds.cancel(true);
    }
}
