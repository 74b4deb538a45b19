package io.epp.scheduling.plugins.profile;

import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.PoolSnapshot;
import io.epp.datastore.support.LabelSelector;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.HeaderWriter;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Screener;
import io.epp.scheduling.api.Stage;
import io.epp.scheduling.plugins.support.Filters;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Keeps a request within one revision of a DisaggregatedSet, and shares requests among the revisions by their pods. */
public final class RolloutScreener implements Screener, HeaderWriter {
    public static final PluginType<Parameters> TYPE =
            new PluginType<>("disaggregatedset-rollout-screener", Parameters.class, RolloutScreener::new);

    enum Weighing {
        SUM,
        MAX_ROLE,
        DISABLED
    }

    enum Strictness {
        STRICT,
        PREFER
    }

    record Scope(String labelSelector) {}

    record RoleList(List<String> values) {}

    record Gating(
            @Default("disabled") Weighing mode,
            List<String> requiredRoles,
            RoleList requireRoles,
            @Default("x-llm-d-disagg-revision") String revisionHeaderName,
            @Default(Revisions.LABEL) String revisionLabelKey,
            @Default("disaggregatedset.x-k8s.io/role") String roleLabelKey,
            @Default("false") boolean disableCoordination) {
        List<String> roles() {
            return requiredRoles.isEmpty() ? requireRoles.values() : requiredRoles;
        }
    }

    record HeaderSelector(
            @Nullable String name,
            String headerName,
            String labelKey,
            @Default("strict") Strictness mode) {}

    record Parameters(Scope scope, Gating revisionGating, List<HeaderSelector> headerSelectors) {
        Parameters {
            if (revisionGating.mode() != Weighing.DISABLED
                    && revisionGating.roles().isEmpty()) {
                throw new IllegalArgumentException("revisionGating needs requiredRoles");
            }
        }
    }

    private final LabelSelector scope;
    private final Gating gating;
    private final List<HeaderSelector> selectors;
    private final AtomicLong unmatched;
    private @Nullable PoolSnapshot weighed;
    private Map<String, Integer> weights = Map.of();

    private RolloutScreener(Parameters parameters, PluginContext context) {
        scope = LabelSelector.parse(parameters.scope().labelSelector());
        gating = parameters.revisionGating();
        selectors = Stream.concat(
                        Stream.of(new HeaderSelector(
                                null, gating.revisionHeaderName(), gating.revisionLabelKey(), Strictness.STRICT)),
                        parameters.headerSelectors().stream())
                .toList();
        unmatched = context.keep("unmatched", AtomicLong::new);
    }

    /** The requests that named a revision which no endpoint has. */
    public long unmatched() {
        return unmatched.get();
    }

    /** A pool with no pod in the scope is left as it is. */
    @Override
    public List<Endpoint> screen(Cycle cycle, List<Endpoint> candidates) {
        List<Endpoint> left = Filters.keeping(
                candidates, endpoint -> scope.matches(endpoint.spec().labels()), false);
        if (left.isEmpty()
                && cycle.pool().endpoints().stream()
                        .noneMatch(endpoint -> scope.matches(endpoint.spec().labels()))) {
            return candidates;
        }
        boolean namesRevision = false;
        for (HeaderSelector selector : selectors) {
            String wanted = cycle.request().header(selector.headerName()).strip();
            if (selector.mode() == Strictness.STRICT && !wanted.isEmpty()) {
                left = Filters.keeping(
                        left, endpoint -> wanted.equals(endpoint.spec().labels().get(selector.labelKey())), false);
                namesRevision |= selector.labelKey().equals(gating.revisionLabelKey());
            }
        }
        if (namesRevision && left.isEmpty()) {
            unmatched.incrementAndGet();
        }
        if (namesRevision || gating.mode() == Weighing.DISABLED) {
            return left;
        }
        String revision = draw(cycle, left);
        return Filters.keeping(left, endpoint -> revision != null && revision.equals(revisionOf(endpoint)), false);
    }

    /** A revision whose every decode engine is failing, or has been tried, is passed over while another has one. */
    private @Nullable String draw(Cycle cycle, List<Endpoint> left) {
        Map<String, Integer> open = new TreeMap<>(weightsOf(cycle.pool()));
        Set<String> able = left.stream()
                .filter(endpoint -> decodes(endpoint) && !endpoint.health().isFailing())
                .map(this::revisionOf)
                .collect(Collectors.toSet());
        if (!Collections.disjoint(able, open.keySet())) {
            open.keySet().retainAll(able);
        }
        String decision = cycle.request().header("x-llm-d-revision-decision-id");
        String id = decision.isEmpty() ? cycle.request().header("x-request-id") : decision;
        long seed = id.isEmpty() || gating.disableCoordination()
                ? cycle.random().nextLong()
                : Hashing.xxh3_64().hashCharsToLong(id);
        // This is weighted rendezvous hashing, so that replicas agree, and a change of weights moves few ids.
        return open.entrySet().stream()
                .max(Comparator.comparingDouble(entry -> {
                    long hash = Hashing.xxh3_64()
                            .hashLongLongToLong(seed, Hashing.xxh3_64().hashCharsToLong(entry.getKey()));
                    return Math.log(((double) (hash >>> 11) + 1) / 0x1p53) / entry.getValue();
                }))
                .map(Map.Entry::getKey)
                .orElse(null);
    }

    private boolean decodes(Endpoint endpoint) {
        String role = endpoint.spec().labels().getOrDefault(gating.roleLabelKey(), "");
        return Roles.decodes(endpoint) && !role.equals(Stage.PREFILL) && !role.equals(Stage.ENCODE);
    }

    /** The weight of each revision that has every required role. */
    public Map<String, Integer> weightsOf(PoolSnapshot pool) {
        if (!pool.equals(weighed)) {
            Map<String, Map<String, Set<String>>> pods = new TreeMap<>();
            for (Endpoint endpoint : pool.endpoints()) {
                EndpointSpec spec = endpoint.spec();
                if (scope.matches(spec.labels()) && !revisionOf(endpoint).isEmpty()) {
                    pods.computeIfAbsent(revisionOf(endpoint), first -> new HashMap<>())
                            .computeIfAbsent(
                                    spec.labels().getOrDefault(gating.roleLabelKey(), ""), first -> new HashSet<>())
                            .add(
                                    spec.pod() == null
                                            ? spec.address().toString()
                                            : spec.pod().name());
                }
            }
            // Where each role has a pool and a picker of its own, the other roles' pods cannot be seen from here.
            List<String> required = gating.roles().stream()
                    .filter(role -> pods.values().stream().anyMatch(byRole -> byRole.containsKey(role)))
                    .toList();
            pods.values()
                    .removeIf(byRole -> required.isEmpty() || !byRole.keySet().containsAll(required));
            List<String> counted = gating.mode() == Weighing.SUM
                    ? gating.roles()
                    : gating.roles().stream()
                            .max(Comparator.comparingInt(role -> pods.values().stream()
                                    .mapToInt(byRole ->
                                            byRole.getOrDefault(role, Set.of()).size())
                                    .sum()))
                            .stream()
                            .toList();
            weights = pods.entrySet().stream()
                    .collect(Collectors.toMap(
                            Map.Entry::getKey,
                            revision -> counted.stream()
                                    .mapToInt(role -> revision.getValue()
                                            .getOrDefault(role, Set.of())
                                            .size())
                                    .sum()));
            weighed = pool;
        }
        return weights;
    }

    private String revisionOf(Endpoint endpoint) {
        return endpoint.spec().labels().getOrDefault(gating.revisionLabelKey(), "");
    }

    @Override
    public void onResponse(Cycle cycle, Endpoint serving, @Nullable String reported, Map<String, String> headers) {
        for (HeaderSelector selector : selectors) {
            String value = serving.spec().labels().get(selector.labelKey());
            if (value != null) {
                headers.put(selector.headerName().toLowerCase(Locale.ROOT), value);
            }
        }
    }
}
