package io.epp.datastore.kubernetes;

import io.epp.datastore.fleet.NamedPool;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import java.time.Instant;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Follows many InferencePools with two watches: one of the pools, and one of all the namespace's pods. Used by one thread. */
final class FleetTracker implements Tracker {
    private static final int USUAL_PICKER_PORT = 9002;

    /** All that is kept of an InferencePool. */
    private record Definition(PoolSpec spec, Map<String, String> podLabels, int pickerPort, Instant created) {}

    private record Member(NamedPool pool, Membership membership) {}

    private final PoolSource.Fleet source;
    private final ResourceCache<Definition> definitions;
    private final ResourceCache<PodState> pods;
    private Map<String, Member> members = Map.of();
    private List<NamedPool> oldestFirst = List.of();

    FleetTracker(PoolSource.Fleet source, ResourceCaches caches) {
        this.source = source;
        definitions = caches.pools(source, this::read);
        pods = caches.pods("");
    }

    private Optional<Definition> read(GenericKubernetesResource pool) {
        if (!source.names().isEmpty()
                && !source.names().contains(pool.getMetadata().getName())) {
            return Optional.empty();
        }
        Field spec = Field.specOf(pool);
        Field picker = spec.get(source.group().equals(Kind.STABLE_GROUP) ? "endpointPickerRef" : "extensionRef");
        int port = picker.get("port")
                .get("number")
                .integerOr(picker.get("portNumber").integerOr(USUAL_PICKER_PORT));
        return PoolSpec.read(source.group(), pool)
                .map(read -> new Definition(
                        read,
                        PoolSpec.labelsOf(source.group(), spec),
                        PoolSpec.checkPort(port),
                        Instant.parse(pool.getMetadata().getCreationTimestamp())));
    }

    @Override
    public void poll(long now) {
        boolean redefined = definitions.poll(now);
        if ((!pods.poll(now) && !redefined) || !isApplied()) {
            return;
        }
        Map<String, Member> present = new LinkedHashMap<>();
        definitions.objects().entrySet().stream()
                .sorted(Comparator.comparing((Map.Entry<String, Definition> pool) ->
                                pool.getValue().created())
                        .thenComparing(Map.Entry::getKey))
                .forEach(pool -> present.put(pool.getKey(), apply(pool.getKey(), pool.getValue())));
        members.values().stream()
                .filter(member -> !present.containsKey(member.pool().name()))
                .forEach(gone -> gone.membership().clear("pool was deleted"));
        members = present;
        oldestFirst = present.values().stream().map(Member::pool).toList();
    }

    private Member apply(String name, Definition definition) {
        Member member = members.get(name);
        if (member == null) {
            var pool = new NamedPool(name);
            member = new Member(pool, new Membership(source.namespace(), pool.datastore()));
        }
        Map<String, PodState> own = pods.objects().values().stream()
                .filter(pod -> pod.labels()
                        .entrySet()
                        .containsAll(definition.podLabels().entrySet()))
                .collect(Collectors.toMap(PodState::name, pod -> pod));
        member.membership().apply(definition.spec(), own);
        member.pool().setPort(definition.pickerPort());
        member.pool()
                .setSelection("the selector \"" + definition.spec().selector() + "\" matches " + own.size()
                        + " pods in " + source.namespace());
        return member;
    }

    @Override
    public @Nullable String describe() {
        return isApplied() ? members.size() + " InferencePools in " + source.namespace() : null;
    }

    @Override
    public Map<String, String> labelsOf(String pool) {
        Definition definition = definitions.objects().get(pool);
        return definition == null ? Map.of() : definition.spec().labels();
    }

    @Override
    public boolean isApplied() {
        return definitions.isListed() && pods.isListed();
    }

    @Override
    public List<NamedPool> pools() {
        return oldestFirst;
    }
}
