package io.epp.scheduling.plugins.tenant;

import io.epp.datastore.Endpoint;
import io.epp.datastore.support.Findings;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Fairness;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.plugins.support.Require;
import java.util.Collections;
import java.util.Comparator;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.NavigableSet;
import java.util.Set;
import java.util.function.ToDoubleFunction;
import org.jspecify.annotations.Nullable;

/** llm-d's policy for agents: the tenant that has had the least service lately, or the one that is furthest along, goes next. */
public final class ProgramAwareFairness extends Meter implements Fairness {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("program-aware-fairness", Parameters.class, ProgramAwareFairness::new);

    private static final String LEAST_SERVICE = "las";
    private static final String TURNS = "turn-priority";

    record Parameters(
            @Default(LEAST_SERVICE) String strategy,
            @Default("60") double lasHalfLifeSeconds,
            @Default("0.8") double lasWeightService,
            @Default("0.2") double lasWeightHeadWait,
            @Default("0.05") double turnPriorityTimeWeight,
            @Default("120") double turnPriorityInactivitySeconds,
            @Default("3600") double evictionTtlSeconds,
            @Nullable Double evictionSweepSeconds) {
        Parameters {
            if (!strategy.equals(LEAST_SERVICE) && !strategy.equals(TURNS)) {
                throw new IllegalArgumentException(
                        Findings.unknown("strategy", strategy, List.of(LEAST_SERVICE, TURNS)));
            }
            Require.atLeast("lasHalfLifeSeconds", lasHalfLifeSeconds, 0);
            Require.atLeast("lasWeightService", lasWeightService, 0);
            Require.atLeast("lasWeightHeadWait", lasWeightHeadWait, 0);
            Require.atLeast("turnPriorityTimeWeight", turnPriorityTimeWeight, 0);
            Require.atLeast("turnPriorityInactivitySeconds", turnPriorityInactivitySeconds, 0);
            Require.atLeast("evictionTtlSeconds", evictionTtlSeconds, 0);
        }
    }

    private static final class Program {
        double service;
        int turns;
        long activeAt;
    }

    private final Parameters parameters;
    private final Accounts<Program> programs;

    private ProgramAwareFairness(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        programs = context.keep("programs", () -> new Accounts<>(Program::new));
        if (parameters.evictionSweepSeconds() != null) {
            context.warn("evictionSweepSeconds has no effect: a tenant is forgotten exactly at its TTL");
        }
    }

    @Override
    public String next(int priority, NavigableSet<String> waiting, String lastServed) {
        return waiting.first();
    }

    @Override
    public String next(int priority, NavigableSet<String> waiting, String lastServed, Waits waits) {
        long now = waits.now();
        ToDoubleFunction<String> seconds = tenant -> (double) waits.nanosOf(tenant) / 1e9;
        if (parameters.strategy().equals(TURNS)) {
            return Collections.max(
                    waiting,
                    Comparator.comparingDouble(tenant -> turnsOf(programOf(tenant, now), now - waits.nanosOf(tenant))
                            + parameters.turnPriorityTimeWeight() * seconds.applyAsDouble(tenant)));
        }
        ToDoubleFunction<String> service = scaled(waiting, tenant -> serviceOf(programOf(tenant, now), now));
        ToDoubleFunction<String> waited = scaled(waiting, seconds);
        return Collections.max(
                waiting,
                Comparator.comparingDouble(tenant -> parameters.lasWeightService() * (1 - service.applyAsDouble(tenant))
                        + parameters.lasWeightHeadWait() * waited.applyAsDouble(tenant)));
    }

    /** From 0 for the least among those tenants to 1 for the most. */
    private static ToDoubleFunction<String> scaled(Set<String> tenants, ToDoubleFunction<String> value) {
        DoubleSummaryStatistics all = tenants.stream().mapToDouble(value).summaryStatistics();
        double range = all.getMax() - all.getMin();
        return tenant -> range > 0 ? (value.applyAsDouble(tenant) - all.getMin()) / range : 0.5;
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        if (cycle.decodesOn(endpoint)) {
            Program program = programOf(cycle.tenant(), cycle.now());
            program.turns = turnsOf(program, cycle.now() - cycle.waited().nanos()) + 1;
        }
        super.onPick(cycle, endpoint);
    }

    @Override
    double costOf(long inputTokens, long outputTokens) {
        return (double) (inputTokens + 2 * outputTokens);
    }

    @Override
    void add(Cycle cycle, double cost, long now) {
        Program program = programOf(cycle.tenant(), now);
        boolean isLater = program.service == 0 || now - program.activeAt > 0;
        program.service = Math.max(0, serviceOf(program, now) + cost);
        program.activeAt = isLater ? now : program.activeAt;
    }

    private double serviceOf(Program program, long now) {
        double halfLives =
                parameters.lasHalfLifeSeconds() == 0 ? 0 : idleSeconds(program, now) / parameters.lasHalfLifeSeconds();
        return program.service * Math.pow(0.5, halfLives);
    }

    private int turnsOf(Program program, long arrivedAt) {
        return parameters.turnPriorityInactivitySeconds() > 0
                        && idleSeconds(program, arrivedAt) > parameters.turnPriorityInactivitySeconds()
                ? 0
                : program.turns;
    }

    private static double idleSeconds(Program program, long now) {
        return (double) Math.max(0, now - program.activeAt) / 1e9;
    }

    private Program programOf(String tenant, long now) {
        return programs.of(
                Accounts.keyOf(tenant),
                now,
                parameters.evictionTtlSeconds() > 0 ? parameters.evictionTtlSeconds() : Double.MAX_VALUE);
    }
}
