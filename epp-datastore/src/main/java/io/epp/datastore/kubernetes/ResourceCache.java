package io.epp.datastore.kubernetes;

import java.time.Duration;
import java.util.Map;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The last whole view of one kind of object, kept current by one {@link InformerRun} after another. It changes only in
 * {@link #poll}, on the discovery thread.
 */
final class ResourceCache<V> implements AutoCloseable {
    static final Duration OPTIONAL_KIND_RETRY = Duration.ofSeconds(30);

    private static final Logger LOG = LoggerFactory.getLogger(ResourceCache.class);
    private static final long FIRST_DELAY = Duration.ofMillis(200).toNanos();
    private static final long LONGEST_DELAY = Duration.ofSeconds(5).toNanos();

    /** An API server that is starting may briefly refuse a request that it will soon allow. */
    private static final int REFUSALS_TO_DROP_A_VIEW = 6;

    enum Need {
        REQUIRED,
        OPTIONAL
    }

    private final String kind;
    private final Need need;
    private final LongFunction<InformerRun<?, V>> startRun;

    private @Nullable InformerRun<?, V> run;
    private long startedAt;
    private long retryAt;
    private long delay = FIRST_DELAY;
    private @Nullable ApiFailure failure;
    private @Nullable ApiFailure reportedRefusal;
    private int refusals;
    private @Nullable Map<String, V> view;
    private Map<String, String> reportedProblems = Map.of();

    ResourceCache(String kind, Need need, LongFunction<InformerRun<?, V>> startRun, long now) {
        this.kind = kind;
        this.need = need;
        this.startRun = startRun;
        retryAt = now;
    }

    /** Does what is due, without waiting for the server, and tells whether the view may have changed. */
    boolean poll(long now) {
        InformerRun<?, V> current = run;
        if (current == null) {
            return now - retryAt >= 0 && start(now);
        }
        ApiFailure failed = current.failure(now);
        if (failed != null) {
            return fail(failed, now);
        }
        boolean changed = current.isListed() && current.store().takeChanged();
        if (changed) {
            adopt(current.store());
        }
        if (current.hasLostWatch(now)) {
            retryLater(now);
        }
        return changed;
    }

    /** The objects by name. It is empty until the cache {@link #isListed}. */
    Map<String, V> objects() {
        return view == null ? Map.of() : view;
    }

    boolean isListed() {
        return view != null;
    }

    /** Whether the server has given the list or refused it. */
    boolean isAnswered() {
        return view != null || reportedRefusal != null;
    }

    /** Why a kind that is required cannot be read, if so. */
    @Nullable
    String refusal() {
        return need == Need.REQUIRED && reportedRefusal != null
                ? "cannot read " + kind + ": " + reportedRefusal.reason()
                : null;
    }

    /** What went wrong, if the latest try failed for another reason than a refusal. */
    @Nullable
    String outage() {
        return failure == null || failure.isRefusal() ? null : "cannot read " + kind + ": " + failure.reason();
    }

    private boolean start(long now) {
        startedAt = now;
        try {
            run = startRun.apply(now);
            return false;
        } catch (RuntimeException e) {
            return fail(ApiFailure.of(e), now);
        }
    }

    private void adopt(ReducedStore<?, V> store) {
        if (reportedRefusal != null) {
            LOG.info("{} can now be read", kind);
        }
        failure = null;
        reportedRefusal = null;
        refusals = 0;
        view = store.valuesByName();
        Map<String, String> problems = store.problemsByName();
        problems.forEach((name, problem) -> {
            if (!problem.equals(reportedProblems.get(name))) {
                LOG.warn("ignoring {}/{}: {}", kind, name, problem);
            }
        });
        reportedProblems = problems;
    }

    /** Tells whether the view was dropped. */
    private boolean fail(ApiFailure failed, long now) {
        failure = failed;
        retryLater(now);
        if (!failed.isRefusal()) {
            return false;
        }
        boolean isUnreported = !failed.equals(reportedRefusal);
        if (need == Need.REQUIRED) {
            if (isUnreported) {
                LOG.warn("cannot read {}: {}; will keep trying", kind, failed.reason());
            }
            reportedRefusal = failed;
            return false;
        }
        boolean hadView = view != null;
        if (hadView && ++refusals < REFUSALS_TO_DROP_A_VIEW) {
            return false;
        }
        if (isUnreported) {
            LOG.info("doing without {}: {}", kind, failed.reason());
        }
        reportedRefusal = failed;
        view = null;
        retryAt = now + OPTIONAL_KIND_RETRY.toNanos();
        return hadView;
    }

    private void retryLater(long now) {
        close();
        // Only a run that lasted resets the delay, or a watch that always breaks would cause a storm of lists.
        if (now - startedAt > LONGEST_DELAY) {
            delay = FIRST_DELAY;
        }
        retryAt = now + delay;
        delay = Math.min(2 * delay, LONGEST_DELAY);
    }

    @Override
    public void close() {
        if (run != null) {
            run.close();
            run = null;
        }
    }
}
