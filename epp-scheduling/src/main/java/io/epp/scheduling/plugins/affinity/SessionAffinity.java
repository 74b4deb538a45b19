package io.epp.scheduling.plugins.affinity;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.HeaderWriter;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.RequestIdentity;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.plugins.flow.Identities;
import io.epp.scheduling.plugins.support.Filters;
import io.epp.scheduling.plugins.support.Require;
import java.util.Arrays;
import java.util.Base64;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** Knows a session's endpoint: from a header that the client sends back, or by remembering its id. */
public abstract class SessionAffinity implements LeaseObserver, HeaderWriter {
    public static final List<PluginType<?>> TYPES = List.of(
            new PluginType<>("session-affinity-scorer", Parameters.class, Scoring::new),
            new PluginType<>("session-affinity-filter", Parameters.class, Filtering::new));

    private static final int MAX_SESSIONS = 100_000;

    enum Strategy {
        ENCODED_ENDPOINT_HEADER,
        SESSION_ID
    }

    record Parameters(
            @Default("encoded_endpoint_header") Strategy strategy,
            TokenHeader encodedEndpointHeaderConfig,
            Ids sessionIdConfig,
            @Nullable String profileName) {}

    record TokenHeader(@Default("x-session-token") String header) {}

    record Ids(
            List<IdSource> sources,
            @Default("300") double evictionTtlSeconds,
            @Nullable Double evictionSweepSeconds) {
        Ids {
            Require.between("evictionTtlSeconds", evictionTtlSeconds, 0.001, 1e9);
            sources = sources.isEmpty() ? List.of(new IdSource("x-session-id", null, null)) : sources;
        }
    }

    record IdSource(
            @Nullable String header,
            @Nullable String attribute,
            @Nullable String producer) {
        IdSource {
            if ((header == null) == (attribute == null)) {
                throw new IllegalArgumentException("needs either a header or an attribute");
            }
        }

        RequestIdentity resolve(PluginContext context) {
            if (header != null) {
                return new Identities.Session(header, null);
            }
            String type = Identities.AGENT.equals(attribute) ? Identities.AGENT : Identities.SESSION;
            return context.require(
                    producer != null ? producer : context.firstOf(type).orElse(type), RequestIdentity.class);
        }
    }

    private record Binding(String endpoint, long at) {}

    private final Parameters parameters;
    private final List<RequestIdentity> sources;
    private final long lifeNanos;

    /** By the id's hash, so that a client cannot choose what an entry costs. */
    private final Map<Long, Binding> oldestFirst;

    private SessionAffinity(Parameters parameters, PluginContext context) {
        this.parameters = parameters;
        Ids ids = parameters.sessionIdConfig();
        sources = ids.sources().stream().map(source -> source.resolve(context)).toList();
        lifeNanos = (long) (ids.evictionTtlSeconds() * 1e9);
        oldestFirst = context.keep("sessions", LinkedHashMap::new);
        if (ids.evictionSweepSeconds() != null) {
            context.warn("evictionSweepSeconds has no effect: a session ends exactly at its TTL");
        }
        if (parameters.profileName() != null && !context.profileNames().contains(parameters.profileName())) {
            throw new IllegalArgumentException(
                    "profileName names no scheduling profile; there are: " + String.join(", ", context.profileNames()));
        }
    }

    final Predicate<Endpoint> isSessionOf(Cycle cycle) {
        String id = endpointIdOf(cycle);
        return endpoint -> !id.isEmpty() && endpoint.spec().id().equals(id);
    }

    private String endpointIdOf(Cycle cycle) {
        if (parameters.strategy() == Strategy.SESSION_ID) {
            Long session = sessionOf(cycle);
            Binding binding = session == null ? null : oldestFirst.get(session);
            return binding == null || cycle.now() - binding.at() >= lifeNanos ? "" : binding.endpoint();
        }
        try {
            return new String(
                    Base64.getDecoder()
                            .decode(cycle.request()
                                    .header(parameters
                                            .encodedEndpointHeaderConfig()
                                            .header())),
                    UTF_8);
        } catch (IllegalArgumentException notBase64) {
            return "";
        }
    }

    private @Nullable Long sessionOf(Cycle cycle) {
        String id = Identities.firstGiven(sources.stream().map(source -> source.of(cycle.request())));
        return id.isEmpty() ? null : Long.valueOf(Hashing.xxh3_64().hashCharsToLong(id));
    }

    /** Null if the named profile did not run. */
    private @Nullable Endpoint target(Cycle cycle, Endpoint serving) {
        return parameters.profileName() == null ? serving : cycle.pickOf(parameters.profileName());
    }

    @Override
    public final void onPick(Cycle cycle, Endpoint endpoint) {
        Long session = parameters.strategy() == Strategy.SESSION_ID ? sessionOf(cycle) : null;
        Endpoint target = target(cycle, endpoint);
        if (session == null || target == null || !cycle.decodesOn(endpoint)) {
            return;
        }
        oldestFirst.remove(session);
        oldestFirst.put(session, new Binding(target.spec().id(), cycle.now()));
        Iterator<Binding> oldest = oldestFirst.values().iterator();
        while (cycle.now() - oldest.next().at() >= lifeNanos || oldestFirst.size() > MAX_SESSIONS) {
            oldest.remove();
        }
    }

    @Override
    public final void onResponse(
            Cycle cycle, Endpoint serving, @Nullable String reported, Map<String, String> headers) {
        Endpoint target = target(cycle, serving);
        if (target != null && parameters.strategy() == Strategy.ENCODED_ENDPOINT_HEADER) {
            headers.put(
                    parameters.encodedEndpointHeaderConfig().header().toLowerCase(Locale.ROOT),
                    Base64.getEncoder().encodeToString(target.spec().id().getBytes(UTF_8)));
        }
    }

    private static final class Scoring extends SessionAffinity implements Scorer {
        Scoring(Parameters parameters, PluginContext context) {
            super(parameters, context);
        }

        @Override
        public Map<String, Double> input(Cycle cycle, Endpoint endpoint) {
            return Map.of("requestHasSession", super.endpointIdOf(cycle).isEmpty() ? 0.0 : 1.0);
        }

        @Override
        public void score(Cycle cycle, List<Endpoint> candidates, double[] scores) {
            Predicate<Endpoint> isSession = isSessionOf(cycle);
            Arrays.setAll(scores, i -> isSession.test(candidates.get(i)) ? 1 : 0);
        }
    }

    private static final class Filtering extends SessionAffinity implements Filter {
        Filtering(Parameters parameters, PluginContext context) {
            super(parameters, context);
        }

        @Override
        public List<Endpoint> filter(Cycle cycle, List<Endpoint> candidates) {
            return Filters.keeping(candidates, isSessionOf(cycle), true);
        }
    }
}
