package io.epp.datastore.kubernetes;

import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.client.dsl.Informable;
import io.fabric8.kubernetes.client.informers.SharedIndexInformer;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * One paged list and the watch that follows it. An informer left to recover by itself tells nobody that it is cut off, backs
 * off for half a minute, repeats a watch that gets 504 for ever, and takes ten minutes to leave a dead connection. So
 * each is used only until its first trouble.
 */
final class InformerRun<R extends HasMetadata, V> implements AutoCloseable {
    /** Bookmarks come each minute. If they repeat one version, a sound watch looks dead too, at the cost of a list. */
    static final Duration LONGEST_SILENCE = Duration.ofSeconds(90);

    /** Where WebSockets are barred, the informer reports success before its plain HTTP watch has connected. */
    private static final Duration TIME_TO_CONNECT = Duration.ofSeconds(2);

    private static final long PAGE_SIZE = 250;

    private final ReducedStore<R, V> store;
    private final SharedIndexInformer<R> informer;
    private volatile boolean listed;
    private volatile @Nullable ApiFailure failure;
    private @Nullable String resourceVersion;
    private long heardAt;
    private long listingAt;

    InformerRun(Informable<R> objects, ReducedStore<R, V> store, Runnable onOutcome, long now) {
        this.store = store;
        heardAt = now;
        listingAt = now;
        informer = objects.withLimit(PAGE_SIZE)
                .runnableInformer(0)
                .removeNamespaceIndex()
                .itemStore(store)
                .exceptionHandler((started, thrown) -> false);
        var unused = informer.start().whenComplete((nothing, thrown) -> {
            if (thrown == null) {
                listed = true;
            } else {
                failure = ApiFailure.of(thrown);
            }
            onOutcome.run();
        });
    }

    ReducedStore<R, V> store() {
        return store;
    }

    /** Whether the store has had the whole list. */
    boolean isListed() {
        return listed;
    }

    /** Why the list or the start of the watch has failed, if it has. */
    @Nullable
    ApiFailure failure(long now) {
        if (failure == null && !listed && isSilent(now)) {
            return new ApiFailure(ApiFailure.NO_ANSWER, "no answer for " + LONGEST_SILENCE.toSeconds() + " s");
        }
        return failure;
    }

    /** Whether the watch has ended or may be half open. To be asked often. */
    boolean hasLostWatch(long now) {
        if (!listed) {
            listingAt = now;
            return false;
        }
        String latest = informer.lastSyncResourceVersion();
        if (!Objects.equals(latest, resourceVersion)) {
            resourceVersion = latest;
            heardAt = now;
        }
        return !informer.isRunning()
                || isSilent(now)
                || (now - listingAt > TIME_TO_CONNECT.toNanos() && !informer.isWatching());
    }

    private boolean isSilent(long now) {
        return now - heardAt > LONGEST_SILENCE.toNanos();
    }

    @Override
    public void close() {
        informer.stop();
    }
}
