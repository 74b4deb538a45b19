package io.epp.scheduling.plugins.tenant;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Gate;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.plugins.support.Require;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** Refuses a tenant that has too many requests in flight, or has used too many tokens. It is a gate so that no retry is refused. */
public final class TenantCaps extends Meter implements Gate {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("tenant-caps", Parameters.class, TenantCaps::new);

    /** The most tenants in one message to the other replicas, and of each replica that are kept. */
    public static final int MAX_SHARED = 2048;

    private static final int MAX_REPLICAS = 32;
    private static final long REPLICA_LIFE = Duration.ofSeconds(3).toNanos();
    private static final double IDLE_SECONDS = 3600;

    /** A cap of 0 is none. One that a tenant's entry leaves out is the general one. */
    record Caps(
            @Nullable Integer maxRequestsInFlight, @Nullable Long maxTokensPerMinute) {
        Caps {
            Require.atLeast("maxRequestsInFlight", Objects.requireNonNullElse(maxRequestsInFlight, 0), 0);
            Require.atLeast("maxTokensPerMinute", (double) Objects.requireNonNullElse(maxTokensPerMinute, 0L), 0);
        }
    }

    record Parameters(
            @Default("0") int maxRequestsInFlight,
            @Default("0") long maxTokensPerMinute,
            Map<String, Caps> tenants) {
        Parameters {
            Require.atLeast("maxRequestsInFlight", maxRequestsInFlight, 0);
            Require.atLeast("maxTokensPerMinute", (double) maxTokensPerMinute, 0);
            if (maxRequestsInFlight == 0 && maxTokensPerMinute == 0 && tenants.isEmpty()) {
                throw new IllegalArgumentException("needs maxRequestsInFlight, maxTokensPerMinute or tenants");
            }
        }
    }

    /**
     * What one replica tells the others of one tenant.
     *
     * @param tokens used since its last message
     */
    public record Use(long tenant, int requests, long tokens) {}

    /** A leaky bucket, which drains by the tenant's cap each minute. */
    private static final class Bucket {
        double tokens;
        long asOf;
    }

    private record Replica(Map<Long, Integer> requests, long heardAt) {}

    /** All that outlives a reload. The keys are those of {@link Accounts}. */
    private static final class Counts {
        final Accounts<Bucket> buckets = new Accounts<>(Bucket::new);
        final Map<Long, Integer> running = new HashMap<>();
        final Map<Long, Replica> replicas = new HashMap<>();

        /** The tokens of each tenant whose use has changed since the last message. */
        final Map<Long, Long> unsent = new HashMap<>();
    }

    private final Parameters parameters;
    private final Map<Long, Caps> byTenant = new HashMap<>();
    private final Counts counts;

    private TenantCaps(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        parameters.tenants().forEach((tenant, caps) -> byTenant.put(Accounts.keyOf(tenant), caps));
        counts = context.keep("counts", Counts::new);
    }

    @Override
    public Duration hold(Cycle cycle, Placement placement) {
        Refusal refusal = refusalOf(cycle.request(), cycle.tenant(), cycle.now());
        if (refusal != null) {
            throw refusal;
        }
        return Duration.ZERO;
    }

    /** Null if the tenant may send that request now. */
    public @Nullable Refusal refusalOf(Request request, String name, long now) {
        if (!request.handling().runsModel()) {
            return null;
        }
        long tenant = Accounts.keyOf(name);
        int maxRequests = capOf(tenant, Caps::maxRequestsInFlight, parameters.maxRequestsInFlight());
        if (maxRequests > 0 && requestsOf(tenant, now) >= maxRequests) {
            return new Refusal(Refusal.Kind.OVERLOADED, "the tenant has its " + maxRequests + " requests in flight");
        }
        long maxTokens = tokensPerMinuteOf(tenant);
        double excess = maxTokens == 0 ? -1 : bucketOf(tenant, now).tokens - (double) maxTokens;
        return excess < 0
                ? null
                : new Refusal(
                        Refusal.Kind.OVERLOADED,
                        "the tenant has used its " + maxTokens + " tokens a minute",
                        Duration.ofSeconds(1 + (long) (60 * excess / (double) maxTokens)));
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        count(cycle, endpoint, 1);
        super.onPick(cycle, endpoint);
    }

    @Override
    public void onEnd(Cycle cycle, Endpoint endpoint) {
        count(cycle, endpoint, -1);
        super.onEnd(cycle, endpoint);
    }

    private void count(Cycle cycle, Endpoint endpoint, int change) {
        if (cycle.decodesOn(endpoint) && cycle.request().handling().runsModel()) {
            long tenant = Accounts.keyOf(cycle.tenant());
            counts.running.merge(tenant, change, (before, more) -> before + more == 0 ? null : before + more);
            noteUnsent(tenant, 0);
        }
    }

    @Override
    double costOf(long inputTokens, long outputTokens) {
        return (double) (inputTokens + outputTokens);
    }

    @Override
    void add(Cycle cycle, double cost, long now) {
        long tenant = Accounts.keyOf(cycle.tenant());
        pour(tenant, cost, now);
        noteUnsent(tenant, (long) cost);
    }

    private void noteUnsent(long tenant, long tokens) {
        if (counts.unsent.size() < MAX_SHARED || counts.unsent.containsKey(tenant)) {
            counts.unsent.merge(tenant, tokens, Long::sum);
        }
    }

    /** What has changed since the last call; or with {@code whole}, also every tenant that has requests here. */
    public List<Use> takeNews(boolean whole) {
        if (whole) {
            counts.running.keySet().forEach(tenant -> noteUnsent(tenant, 0));
        }
        List<Use> news = counts.unsent.entrySet().stream()
                .map(entry -> new Use(entry.getKey(), counts.running.getOrDefault(entry.getKey(), 0), entry.getValue()))
                .toList();
        counts.unsent.clear();
        return news;
    }

    /** Takes another replica's {@link #takeNews}. */
    public void onNews(long sender, boolean whole, List<Use> news, long now) {
        counts.replicas.values().removeIf(replica -> now - replica.heardAt() > REPLICA_LIFE);
        Replica known = counts.replicas.get(sender);
        Map<Long, Integer> requests = known == null || whole ? new HashMap<>() : known.requests();
        for (Use use : news) {
            pour(use.tenant(), (double) use.tokens(), now);
            requests.compute(
                    use.tenant(),
                    (tenant, before) -> use.requests() > 0 && requests.size() < MAX_SHARED ? use.requests() : null);
        }
        if (known != null || counts.replicas.size() < MAX_REPLICAS) {
            counts.replicas.put(sender, new Replica(requests, now));
        }
    }

    private long requestsOf(long tenant, long now) {
        return counts.running.getOrDefault(tenant, 0)
                + counts.replicas.values().stream()
                        .filter(replica -> now - replica.heardAt() <= REPLICA_LIFE)
                        .mapToLong(replica -> replica.requests().getOrDefault(tenant, 0))
                        .sum();
    }

    private void pour(long tenant, double tokens, long now) {
        if (tokensPerMinuteOf(tenant) > 0) {
            Bucket bucket = bucketOf(tenant, now);
            bucket.tokens = Math.max(0, bucket.tokens + tokens);
        }
    }

    private Bucket bucketOf(long tenant, long now) {
        Bucket bucket = counts.buckets.of(tenant, now, IDLE_SECONDS);
        if (bucket.tokens == 0 || now - bucket.asOf > 0) {
            double drained = (double) Math.max(0, now - bucket.asOf) / 60e9 * (double) tokensPerMinuteOf(tenant);
            bucket.tokens = Math.max(0, bucket.tokens - drained);
            bucket.asOf = now;
        }
        return bucket;
    }

    private long tokensPerMinuteOf(long tenant) {
        return capOf(tenant, Caps::maxTokensPerMinute, parameters.maxTokensPerMinute());
    }

    private <N> N capOf(long tenant, Function<Caps, @Nullable N> cap, N general) {
        Caps own = byTenant.get(tenant);
        return own == null ? general : Objects.requireNonNullElse(cap.apply(own), general);
    }
}
