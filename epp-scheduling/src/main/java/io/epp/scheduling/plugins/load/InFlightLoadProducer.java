package io.epp.scheduling.plugins.load;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.EndpointState;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.plugins.support.Require;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Counts the tokens that each endpoint still has to compute for this picker's requests. */
public final class InFlightLoadProducer implements LeaseObserver {
    public static final String NAME = "inflight-load-producer";

    public static final PluginType<Parameters> TYPE =
            new PluginType<>(NAME, Parameters.class, InFlightLoadProducer::new);

    /** With none of these, the config has no prefix index, and a request costs its whole prompt. */
    private static final List<String> PREFIX_READERS = List.of(
            PrefixProducer.DEFAULT,
            PrefixProducer.PRECISE,
            "prefix-cache-scorer",
            "prefix-cache-affinity-filter",
            "no-hit-lru-scorer",
            "cost-scorer");

    record Parameters(
            @Default("false") boolean addEstimatedOutputTokens,
            @Default("1.5") double outputRatio,
            @Nullable Long maxEstimatedOutputTokens,
            @Nullable Boolean syncCrossReplicaState,
            @Nullable String prefixMatchInfoProducerName) {
        Parameters {
            Require.between("outputRatio", outputRatio, 0, 1e6);
            Require.atLeast(
                    "maxEstimatedOutputTokens", (double) Objects.requireNonNullElse(maxEstimatedOutputTokens, 0L), 0);
        }
    }

    private static final class Count {
        long value;
    }

    private final Parameters parameters;
    private final @Nullable PrefixProducer prefixes;
    private final EndpointState<Count> tokens;
    private final Cycle.Key<Map<Endpoint, Long>> charged = new Cycle.Key<>(cycle -> new HashMap<>(4));

    private InFlightLoadProducer(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        boolean hasIndex = parameters.prefixMatchInfoProducerName() != null
                || PREFIX_READERS.stream()
                        .anyMatch(type -> context.firstOf(type).isPresent());
        prefixes = hasIndex ? context.prefixes(parameters.prefixMatchInfoProducerName()) : null;
        tokens = context.keep("tokens", EndpointState::new);
        if (Boolean.TRUE.equals(parameters.syncCrossReplicaState())) {
            context.warn("syncCrossReplicaState has no effect: each replica counts its own tokens");
        }
    }

    public static InFlightLoadProducer named(@Nullable String name, PluginContext context) {
        return context.require(name != null ? name : context.firstOf(NAME).orElse(NAME), InFlightLoadProducer.class);
    }

    /** Marks a declared producer as used, so that it gets no warning. Requests are counted with or without one. */
    static void acceptForCounts(@Nullable String name, PluginContext context) {
        if (name != null || context.firstOf(NAME).isPresent()) {
            named(name, context);
        }
    }

    public long inFlight(Endpoint endpoint) {
        Count count = tokens.get(endpoint);
        return count == null ? 0 : count.value;
    }

    /** What that request counts for there just now. */
    public long chargeOf(Cycle cycle, Endpoint endpoint) {
        return cycle.get(charged).getOrDefault(endpoint, 0L);
    }

    long cost(Cycle cycle, Endpoint endpoint) {
        Request request = cycle.request();
        int prompt = request.prompt().tokens();
        long uncached = prompt - (prefixes == null ? 0L : prefixes.match(cycle).matchedTokens(endpoint));
        if (!parameters.addEstimatedOutputTokens()) {
            return uncached;
        }
        long output = Math.min(
                Math.round(prompt * parameters.outputRatio()),
                Objects.requireNonNullElse(parameters.maxEstimatedOutputTokens(), Long.MAX_VALUE));
        return uncached + (request.maxOutputTokens() > 0 ? Math.min(output, request.maxOutputTokens()) : output);
    }

    @Override
    public void onPick(Cycle cycle, Endpoint endpoint) {
        long cost = cost(cycle, endpoint);
        cycle.get(charged).put(endpoint, cost);
        add(endpoint, cost);
    }

    @Override
    public void onFirstChunk(Cycle cycle, Endpoint endpoint) {
        if (!parameters.addEstimatedOutputTokens()) {
            onEnd(cycle, endpoint);
        }
    }

    @Override
    public void onEnd(Cycle cycle, Endpoint endpoint) {
        add(endpoint, -Objects.requireNonNullElse(cycle.get(charged).remove(endpoint), 0L));
    }

    private void add(Endpoint endpoint, long change) {
        tokens.getOrCreate(endpoint, Count::new).value += change;
    }
}
