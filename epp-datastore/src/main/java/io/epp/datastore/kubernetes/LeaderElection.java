package io.epp.datastore.kubernetes;

import io.epp.datastore.Clock;
import io.fabric8.kubernetes.api.model.coordination.v1.Lease;
import io.fabric8.kubernetes.api.model.coordination.v1.LeaseBuilder;
import io.fabric8.kubernetes.api.model.coordination.v1.LeaseSpec;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.net.HttpURLConnection;
import java.time.Duration;
import java.time.ZoneOffset;
import java.time.ZonedDateTime;
import java.util.Objects;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Elects one replica by a Lease. Expiry is judged by how long this process has seen the Lease unchanged, never by the
 * times written in it, so the replicas' clocks need not agree. A leader that cannot renew steps down before any other
 * may take over, and then stands by instead of exiting.
 *
 * <p>A standby is not ready, so a rollout that waited for a ready pod before it stopped the old leader would wait for
 * ever. Therefore a standby also serves while a replica of another revision leads. The rollout then stops that leader
 * only once a new pod has proved that it works.
 */
public final class LeaderElection implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(LeaderElection.class);

    /**
     * The times of an election.
     *
     * @param lease for which others wait after the last renewal
     * @param leadsFor for which the leader goes on without one
     */
    public record Timing(Duration lease, Duration leadsFor, Duration retry) {
        public static final Timing USUAL =
                new Timing(Duration.ofSeconds(15), Duration.ofSeconds(10), Duration.ofSeconds(2));
    }

    private record Term(long endsAt) {}

    private final KubernetesClient client;
    private final String namespace;
    private final String name;
    private final String identity;
    private final String revision;
    private final Timing timing;
    private final Clock clock;
    private final ScheduledExecutorService thread = Executors.newSingleThreadScheduledExecutor(task -> {
        var daemon = new Thread(task, "leader-election");
        daemon.setDaemon(true);
        return daemon;
    });
    private volatile @Nullable Term term;
    private volatile @Nullable Term besideOtherRevision;
    private volatile boolean closed;
    private String seenVersion = "";
    private long seenAt;
    private String lastReport = "";

    /**
     * Makes a candidate, which does nothing until it is started.
     *
     * @param identity must differ between processes
     * @param revision is the same for all pods of one pod template; empty if it is not known
     */
    public LeaderElection(
            KubernetesClient client,
            String namespace,
            String name,
            String identity,
            String revision,
            Timing timing,
            Clock clock) {
        this.timing = timing;
        this.client = client;
        this.namespace = namespace;
        this.name = name;
        this.identity = revision.isEmpty() ? identity : identity + "_" + revision;
        this.revision = revision;
        this.clock = clock;
    }

    /** Campaigns whenever this replica is fit to lead. */
    public void start(BooleanSupplier fit) {
        var unused = thread.scheduleWithFixedDelay(
                () -> {
                    if (fit.getAsBoolean()) {
                        campaign();
                    }
                },
                0,
                timing.retry().toMillis(),
                TimeUnit.MILLISECONDS);
    }

    /** Any thread. */
    public boolean isLeader() {
        return isWithin(term);
    }

    /** Whether this replica leads, or a rollout is waiting for it to be ready. Any thread. */
    public boolean serves() {
        // A new leader gets its term before it loses the other, so this order never misses both.
        return isWithin(besideOtherRevision) || isLeader();
    }

    private boolean isWithin(@Nullable Term current) {
        return !closed && current != null && clock.nanos() - current.endsAt() < 0;
    }

    /** Takes or renews the Lease if it may. */
    void campaign() {
        var next = new Term(clock.nanos() + timing.leadsFor().toNanos());
        try {
            Lease lease = read();
            if (lease == null) {
                lease = new LeaseBuilder()
                        .withNewMetadata()
                        .withNamespace(namespace)
                        .withName(name)
                        .endMetadata()
                        .build();
                client.resource(claimed(lease)).create();
            } else if (isHeldByAnother(lease)) {
                term = null;
                boolean isRollout = !revision.isEmpty() && !holderOf(lease).endsWith("_" + revision);
                besideOtherRevision = isRollout ? next : null;
                report(
                        (isRollout ? "serving during a rollout" : "standing by") + "; the leader is " + holderOf(lease),
                        false);
                return;
            } else {
                // The resource version makes this fail if another replica wrote first.
                client.resource(claimed(lease)).update();
            }
            term = next;
            besideOtherRevision = null;
            report("leading as " + identity, false);
        } catch (KubernetesClientException e) {
            if (e.getCode() != HttpURLConnection.HTTP_CONFLICT) {
                report(
                        "cannot take or renew the Lease, without which no replica is ready: "
                                + ApiFailure.of(e).reason(),
                        true);
            }
        }
    }

    /** Steps down at once, and frees the Lease so that a standby need not wait for it to expire. */
    @Override
    public void close() {
        if (closed) {
            return;
        }
        closed = true;
        thread.execute(this::release);
        thread.shutdown();
        try {
            var unused = thread.awaitTermination(timing.retry().toMillis(), TimeUnit.MILLISECONDS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void release() {
        try {
            Lease lease = term == null ? null : read();
            if (lease != null && holderOf(lease).equals(identity)) {
                lease.getSpec().setHolderIdentity(null);
                client.resource(lease).update();
                report("released", false);
            }
        } catch (KubernetesClientException e) {
            report(
                    "cannot release the Lease, so it will expire instead: "
                            + ApiFailure.of(e).reason(),
                    true);
        }
    }

    private @Nullable Lease read() {
        return client.leases().inNamespace(namespace).withName(name).get();
    }

    private boolean isHeldByAnother(Lease lease) {
        String holder = holderOf(lease);
        if (holder.isEmpty() || holder.equals(identity)) {
            return false;
        }
        if (!lease.getMetadata().getResourceVersion().equals(seenVersion)) {
            seenVersion = lease.getMetadata().getResourceVersion();
            seenAt = clock.nanos();
        }
        int seconds = Objects.requireNonNullElse(
                lease.getSpec().getLeaseDurationSeconds(), (int) timing.lease().toSeconds());
        return clock.nanos() - seenAt < TimeUnit.SECONDS.toNanos(seconds);
    }

    private Lease claimed(Lease lease) {
        LeaseSpec spec = Objects.requireNonNullElseGet(lease.getSpec(), LeaseSpec::new);
        ZonedDateTime now = ZonedDateTime.now(ZoneOffset.UTC);
        if (!holderOf(lease).equals(identity)) {
            spec.setHolderIdentity(identity);
            spec.setAcquireTime(now);
            spec.setLeaseTransitions(spec.getLeaseTransitions() == null ? 0 : spec.getLeaseTransitions() + 1);
        }
        spec.setLeaseDurationSeconds((int) timing.lease().toSeconds());
        spec.setRenewTime(now);
        lease.setSpec(spec);
        return lease;
    }

    private static String holderOf(Lease lease) {
        return lease.getSpec() == null
                ? ""
                : Objects.requireNonNullElse(lease.getSpec().getHolderIdentity(), "");
    }

    /** Logs changes only. Failures are one state, since their wording varies. */
    private void report(String message, boolean failure) {
        String state = failure ? "failure" : message;
        if (!state.equals(lastReport)) {
            lastReport = state;
            (failure ? LOG.atWarn() : LOG.atInfo()).log("election {}/{}: {}", namespace, name, message);
        }
    }
}
