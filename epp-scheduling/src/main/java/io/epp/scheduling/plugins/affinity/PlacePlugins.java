package io.epp.scheduling.plugins.affinity;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.api.Screener;
import io.epp.scheduling.plugins.support.Filters;
import io.epp.scheduling.plugins.support.Scores;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The plugins that go by where a pod is: its topology, or an address that the request names. */
public final class PlacePlugins {
    private static final String EXTRACTOR = "topology-extractor";

    public static final List<PluginType<?>> TYPES = List.of(
            new PluginType<>(EXTRACTOR, Topology.class, (topology, context) -> topology),
            new PluginType<>("topology-affinity-filter", AtLeast.class, PlacePlugins::filter),
            new PluginType<>("topology-affinity-scorer", Source.class, PlacePlugins::scorer),
            PluginType.withoutParameters("endpoint-pin-screener", () -> (Screener) PlacePlugins::pinned));

    /** From the closest to the farthest. */
    enum Level {
        HOST(1),
        RACK(0.2),
        ZONE(0.05),
        REGION(0.02);

        final double score;

        Level(double score) {
            this.score = score;
        }
    }

    /** The names of the pod labels. */
    record Topology(
            @Default("kubernetes.io/hostname") String hostname,
            @Default("topology.kubernetes.io/rack") String rack,
            @Default("topology.kubernetes.io/zone") String zone,
            @Default("topology.kubernetes.io/region") String region)
            implements Plugin {
        /** The score of the closest level that the endpoint shares with the decode pick; 0 for none. */
        double closeness(Cycle cycle, Endpoint endpoint) {
            Endpoint decode = cycle.firstPick();
            for (Level level : Level.values()) {
                String label = switch (level) {
                    case HOST -> hostname;
                    case RACK -> rack;
                    case ZONE -> zone;
                    case REGION -> region;
                };
                String place = endpoint.spec().labels().getOrDefault(label, "");
                if (decode != null
                        && !place.isEmpty()
                        && place.equals(decode.spec().labels().get(label))) {
                    return level.score;
                }
            }
            return 0;
        }
    }

    record Source(@Nullable String topologyProducerName) {}

    record AtLeast(
            @Default("host") Level minAffinity, @Nullable String topologyProducerName) {}

    private PlacePlugins() {}

    private static Topology topology(@Nullable String name, PluginContext context) {
        return context.require(name != null ? name : context.firstOf(EXTRACTOR).orElse(EXTRACTOR), Topology.class);
    }

    private static Filter filter(AtLeast rule, PluginContext context) {
        Topology topology = topology(rule.topologyProducerName(), context);
        return (cycle, candidates) -> Filters.keeping(
                candidates, endpoint -> topology.closeness(cycle, endpoint) >= rule.minAffinity().score, true);
    }

    private static Scorer scorer(Source source, PluginContext context) {
        return Scores.each(topology(source.topologyProducerName(), context)::closeness);
    }

    private static List<Endpoint> pinned(Cycle cycle, List<Endpoint> candidates) {
        String named = cycle.request().header("x-llm-d-pin-host-port");
        String pin = (named.isEmpty() ? cycle.request().header("x-pin-host-port") : named).strip();
        return pin.isEmpty()
                ? candidates
                : Filters.keeping(
                        candidates, endpoint -> endpoint.address().toString().equals(pin), false);
    }
}
