package io.epp.datastore.kubernetes;

import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Follows the pool's definition and the pods that it selects. Used by one thread. */
final class PoolTracker implements Tracker {
    private static final Logger LOG = LoggerFactory.getLogger(PoolTracker.class);

    private record Selection(PoolSpec spec, ResourceCache<PodState> pods) {}

    private final PoolSource source;
    private final ResourceCaches caches;
    private final Membership membership;
    private final @Nullable ResourceCache<PoolSpec> poolObject;
    private @Nullable Selection selection;
    private boolean applied;
    private boolean reportedAbsent;

    PoolTracker(PoolSource source, ResourceCaches caches, Membership membership) {
        this.source = source;
        this.caches = caches;
        this.membership = membership;
        poolObject = source instanceof PoolSource.Pool pool ? caches.pool(pool) : null;
        if (source instanceof PoolSource.Selector fixed) {
            selection = new Selection(new PoolSpec(fixed.selector(), fixed.ports()), caches.pods(fixed.selector()));
        }
    }

    @Override
    public void poll(long now) {
        boolean redefined = false;
        if (source instanceof PoolSource.Pool pool && poolObject != null && poolObject.poll(now)) {
            redefined = redefine(pool, poolObject.objects().get(pool.name()));
        }
        if (selection == null) {
            return;
        }
        boolean podsChanged = selection.pods().poll(now);
        // Until a new selector's pods are all known, the old members go on serving.
        if ((podsChanged || redefined) && selection.pods().isListed()) {
            membership.apply(selection.spec(), selection.pods().objects());
            applied = true;
        }
    }

    @Override
    public @Nullable String describe() {
        if (selection == null) {
            return reportedAbsent ? "the InferencePool does not exist in " + source.namespace() : null;
        }
        return selection.pods().isListed()
                ? "the selector \"" + selection.spec().selector() + "\" matches "
                        + selection.pods().objects().size() + " pods in " + source.namespace()
                : null;
    }

    @Override
    public Map<String, String> labelsOf(String pool) {
        return selection == null ? Map.of() : selection.spec().labels();
    }

    @Override
    public boolean isApplied() {
        return applied;
    }

    private boolean redefine(PoolSource.Pool pool, @Nullable PoolSpec spec) {
        if (spec == null) {
            drop(pool);
            return false;
        }
        Selection old = selection;
        if (old != null && old.spec().equals(spec)) {
            return false;
        }
        LOG.info(
                "pool {}/{} selects pods with \"{}\" on ports {}",
                pool.namespace(),
                pool.name(),
                spec.selector(),
                spec.ports());
        reportedAbsent = false;
        if (old != null && old.spec().selector().equals(spec.selector())) {
            selection = new Selection(spec, old.pods());
        } else {
            deselect();
            selection = new Selection(spec, caches.pods(spec.selector()));
        }
        return true;
    }

    private void drop(PoolSource.Pool pool) {
        if (!reportedAbsent) {
            LOG.warn(
                    "InferencePool {}/{} of group {} is absent or terminating; waiting for it",
                    pool.namespace(),
                    pool.name(),
                    pool.group());
        }
        reportedAbsent = true;
        applied = false;
        deselect();
        membership.clear("pool was deleted");
    }

    private void deselect() {
        if (selection != null) {
            caches.discard(selection.pods());
            selection = null;
        }
    }
}
