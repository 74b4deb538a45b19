package io.epp.datastore;

import static io.epp.datastore.EndpointSpec.WHOLE_PORT;

import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * One serving port as discovery names it, which is in the pool either as one endpoint or as one per engine. Compared by
 * identity, like {@link Endpoint}. Any thread may read it; it changes only under the datastore's lock.
 */
public final class Port {
    private static final Logger LOG = LoggerFactory.getLogger(Port.class);

    private volatile EndpointSpec spec;
    private volatile Map<Integer, Endpoint> endpoints = Map.of();
    private List<Integer> engines = List.of();
    private boolean nameClash;

    Port(EndpointSpec spec) {
        this.spec = spec;
    }

    public Address address() {
        return spec.address();
    }

    /** By {@code engine} label, ascending; a port that is not split has the one key {@link EndpointSpec#WHOLE_PORT}. */
    public Map<Integer, Endpoint> endpoints() {
        return endpoints;
    }

    EndpointSpec spec() {
        return spec;
    }

    void relabel(EndpointSpec relabelled) {
        spec = relabelled;
    }

    void setEngines(Set<Integer> labels) {
        engines = labels.size() < 2 ? List.of() : labels.stream().sorted().toList();
    }

    /** Brings the endpoints in line with the spec and the engines, keeping those that still reach the same engine. */
    void arrange(Predicate<String> isIdTaken, Function<EndpointSpec, Endpoint> newEndpoint) {
        Map<Integer, Endpoint> arranged = new LinkedHashMap<>();
        wantedSpecs(isIdTaken).forEach((engine, wanted) -> {
            Endpoint endpoint = endpoints.get(engine);
            // Under another index, its requests and its cache credit went to another engine.
            if (endpoint == null || (engine != WHOLE_PORT && endpoint.spec().engineRank() != wanted.engineRank())) {
                endpoint = newEndpoint.apply(wanted);
            } else {
                endpoint.relabel(wanted);
            }
            if (engine != WHOLE_PORT) {
                endpoint.setGlobalRanks(Set.of(engine));
            }
            arranged.put(engine, endpoint);
        });
        endpoints = Collections.unmodifiableMap(arranged);
    }

    /** Why the port has the endpoints that it has, for the log. */
    String arrangement() {
        if (nameClash) {
            return "another endpoint has the name of an engine of " + spec.id();
        }
        String shown = engines.isEmpty()
                ? "fewer than two engines"
                : engines.size() + " engines, from " + engines.get(0) + " to " + engines.get(engines.size() - 1);
        return "the metrics page of " + spec.id() + " shows " + shown;
    }

    private Map<Integer, EndpointSpec> wantedSpecs(Predicate<String> isIdTaken) {
        Map<Integer, EndpointSpec> ranks = new LinkedHashMap<>();
        for (int engine : engines) {
            ranks.put(engine, spec.ofEngine(engine, engine - engines.get(0)));
        }
        boolean clashedBefore = nameClash;
        nameClash = ranks.values().stream().map(EndpointSpec::id).anyMatch(isIdTaken);
        if (nameClash && !clashedBefore) {
            LOG.warn("endpoint {} is not split: {}; rename one of them", this, arrangement());
        }
        return ranks.isEmpty() || nameClash ? Map.of(WHOLE_PORT, spec) : ranks;
    }

    @Override
    public String toString() {
        return spec.id() + " (" + address() + ")";
    }
}
