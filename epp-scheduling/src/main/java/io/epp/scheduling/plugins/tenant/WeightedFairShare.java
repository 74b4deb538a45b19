package io.epp.scheduling.plugins.tenant;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Fairness;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.plugins.support.Require;
import java.time.Duration;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.NavigableSet;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/** Start-time fair queuing on tokens: the waiting tenant that has used the least for its weight goes next. */
public final class WeightedFairShare extends Meter implements Fairness {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("weighted-fair-share-fairness-policy", Parameters.class, WeightedFairShare::new);

    /** After this long without a queue, what the tenants have used is no longer held against them. */
    private static final long UNCONTENDED_NANOS = Duration.ofSeconds(10).toNanos();

    record Parameters(
            Map<String, Double> flowWeights,
            @Default("1") double defaultFlowWeight,
            @Default("0") double costPerRequest,
            @Default("1") double costPerInputToken,
            @Default("2") double costPerOutputToken,
            @Default("3600") double idleTtlSeconds,
            @Nullable Double sweepSeconds) {
        Parameters {
            flowWeights.forEach((tenant, weight) -> Require.between("the weight of " + tenant, weight, 1e-6, 1e9));
            Require.between("defaultFlowWeight", defaultFlowWeight, 1e-6, 1e9);
            Require.between("costPerRequest", costPerRequest, 0, 1e9);
            Require.between("costPerInputToken", costPerInputToken, 0, 1e9);
            Require.between("costPerOutputToken", costPerOutputToken, 0, 1e9);
            Require.atLeast("idleTtlSeconds", idleTtlSeconds, 1);
        }
    }

    private static final class Used {
        double total;
    }

    private record Lane(int priority, String group) {}

    /** The tenants that take turns in one lane. */
    private static final class Share {
        final Accounts<Used> tenants = new Accounts<>(Used::new);

        /** The total of the tenant that was served last. No tenant counts as having used less, so none saves up while it is idle. */
        double floor;

        long contendedAt = RequestSummary.NEVER;

        /** Whether the latest pick came soon after a turn in the queue. */
        boolean isContended;
    }

    private final Parameters parameters;
    private final Map<Lane, Share> shares;

    private WeightedFairShare(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        shares = context.keep("shares", HashMap::new);
        if (parameters.sweepSeconds() != null) {
            context.warn("sweepSeconds has no effect: a tenant is forgotten exactly at its TTL");
        }
    }

    @Override
    public String next(int priority, NavigableSet<String> waiting, String lastServed) {
        return waiting.first();
    }

    @Override
    public String next(int priority, NavigableSet<String> waiting, String lastServed, Waits waits) {
        Share share = shareOf(priority, waits.group());
        ToDoubleFunction<String> total = tenant -> usedBy(tenant, share, waits.now()).total;
        String least = Collections.min(
                waiting, Comparator.comparingDouble(total).thenComparingLong(tenant -> -waits.nanosOf(tenant)));
        share.floor = total.applyAsDouble(least);
        share.contendedAt = waits.now();
        return least;
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        Share share = shareOf(cycle.request().priority(), cycle.group());
        share.isContended =
                share.contendedAt != RequestSummary.NEVER && cycle.now() - share.contendedAt <= UNCONTENDED_NANOS;
        super.onPick(cycle, endpoint);
    }

    @Override
    double costOf(long inputTokens, long outputTokens) {
        return parameters.costPerRequest()
                + parameters.costPerInputToken() * (double) inputTokens
                + parameters.costPerOutputToken() * (double) outputTokens;
    }

    @Override
    void add(Cycle cycle, double cost, long now) {
        Share share = shareOf(cycle.request().priority(), cycle.group());
        Used used = usedBy(cycle.tenant(), share, now);
        if (!share.isContended) {
            share.floor = used.total;
        }
        used.total += cost / parameters.flowWeights().getOrDefault(cycle.tenant(), parameters.defaultFlowWeight());
    }

    private Share shareOf(int priority, String group) {
        return shares.computeIfAbsent(new Lane(priority, group), first -> new Share());
    }

    private Used usedBy(String tenant, Share share, long now) {
        Used used = share.tenants.of(Accounts.keyOf(tenant), now, parameters.idleTtlSeconds());
        used.total = Math.max(used.total, share.floor);
        return used;
    }
}
