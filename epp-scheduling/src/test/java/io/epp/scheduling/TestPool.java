package io.epp.scheduling;

import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EngineMetrics;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Picker;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.testing.ManualClock;
import io.epp.testing.Pools;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** A real scheduler over idle ranks, with a clock and metrics that the test sets. */
public final class TestPool {
    public static final String HEADER = "apiVersion: llm-d.ai/v1\nkind: EndpointPickerConfig\n";

    public final ManualClock clock = new ManualClock();
    public final Datastore datastore;
    public final Scheduler scheduler;
    public final Policy policy;

    /** The plugins that threw. Only those whose names begin with "faulty" may. */
    public final List<String> faults = new ArrayList<>();

    private double[] lastTotals;

    /** The config may use {@code spy-picker}, which shows the totals to {@link #totals} and picks the first. */
    public TestPool(int ranks, String config, PluginType<?>... extraTypes) throws Exception {
        datastore = Pools.of(ranks);
        Picker spy = (Cycle cycle, List<Endpoint> candidates, double[] totals) -> {
            lastTotals = totals;
            return candidates.subList(0, 1);
        };
        PluginType<?>[] types = Stream.concat(
                        Stream.of(extraTypes), Stream.of(PluginType.withoutParameters("spy-picker", () -> spy)))
                .toArray(PluginType[]::new);
        String text = config.contains("apiVersion") ? config : HEADER + config;
        policy = new ConfigLoader(1 << 26, types).load("test", text).policy();
        scheduler = new Scheduler(policy, datastore, clock, new SplittableRandom(1), new Telemetry() {
            @Override
            public void pluginFailed(Named<?> plugin, Throwable fault) {
                if (!plugin.name().startsWith("faulty")) {
                    throw new AssertionError(fault);
                }
                faults.add(plugin.name());
            }
        });
    }

    /** A prompt made of parts, given as pairs of an id and a length in tokens. */
    public static Prompt prompt(int... idsAndTokens) {
        var builder = new Prompt.Builder();
        for (int part = 0; part < idsAndTokens.length; part += 2) {
            for (int i = 0; i < idsAndTokens[part + 1]; i++) {
                builder.token(idsAndTokens[part]);
            }
        }
        return builder.build();
    }

    public static Request request(int... idsAndTokens) {
        return new Request("model", "", prompt(idsAndTokens), true);
    }

    public Endpoint rank(int rank) {
        return datastore.snapshot().endpoints().get(rank);
    }

    /** Fresh for two seconds. */
    public void report(int rank, EngineMetrics metrics) {
        datastore.report(
                rank(rank),
                metrics,
                clock.nanos(),
                clock.nanos() + Duration.ofSeconds(2).toNanos());
    }

    public void report(int rank, double waiting, double kvUsage) {
        report(rank, new EngineMetrics(waiting, 0, kvUsage, Double.NaN, Double.NaN, null));
    }

    public Lease start(Request request) throws NoEndpointException {
        return scheduler.schedule(request, null);
    }

    public Lease startOn(int rank, Request request) throws NoEndpointException {
        return scheduler.schedule(request, rank(rank)::equals);
    }

    public int rankOf(Lease lease) {
        return datastore.snapshot().endpoints().indexOf(lease.picks().get(0));
    }

    /** Schedules the request, ends it, and says which rank got it. */
    public int serve(Request request) throws NoEndpointException {
        try (Lease lease = start(request)) {
            return rankOf(lease);
        }
    }

    /** How many each rank gets of that many requests, sent one at a time. */
    public int[] spread(Request request, int times) throws NoEndpointException {
        int[] counts = new int[datastore.snapshot().endpoints().size()];
        for (int i = 0; i < times; i++) {
            counts[serve(request)]++;
        }
        return counts;
    }

    public double[] totals(Request request) throws NoEndpointException {
        serve(request);
        return lastTotals;
    }

    public List<Integer> inFlight() {
        List<Integer> counts = new ArrayList<>();
        datastore.snapshot().endpoints().forEach(endpoint -> counts.add(endpoint.inFlight()));
        return counts;
    }
}
