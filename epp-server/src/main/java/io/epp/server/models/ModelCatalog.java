package io.epp.server.models;

import com.google.common.collect.Sets;
import io.epp.datastore.Address;
import io.epp.scheduling.ModelLists;
import io.epp.scheduling.api.ServedModel;
import io.epp.server.body.request.Dialect;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The model lists of a pool's engines at one moment. It never changes, so any thread may read it. */
public final class ModelCatalog implements ModelLists {
    public static final ModelCatalog EMPTY = new ModelCatalog(Map.of(), false);

    /** One engine's list, with its names and its base models apart for quick lookups. */
    private record Listed(EngineModels list, Set<String> names, List<EngineModels.Model> bases) {
        static Listed of(EngineModels list) {
            return new Listed(
                    list,
                    list.models().stream().map(EngineModels.Model::name).collect(Collectors.toUnmodifiableSet()),
                    list.models().stream().filter(model -> !model.isAdapter()).toList());
        }
    }

    private final Map<Address, Listed> lists = new HashMap<>();
    private final boolean areAlike;
    private final boolean hasSeveralBases;
    private final Map<String, ServedModel> byName = new HashMap<>();
    private final Map<String, String> baseOfAdapter = new HashMap<>();
    private final Set<String> owners = new HashSet<>();
    private final boolean isComplete;

    /** It is complete if every engine of the pool has a list. */
    ModelCatalog(Map<Address, EngineModels> lists, boolean isComplete) {
        IdentityHashMap<EngineModels, Listed> shared = new IdentityHashMap<>();
        lists.forEach((engine, list) -> this.lists.put(engine, shared.computeIfAbsent(list, Listed::of)));
        this.isComplete = isComplete;
        Set<EngineModels> distinct = Set.copyOf(lists.values());
        areAlike = distinct.size() <= 1;
        distinct.forEach(this::addBaseModels);
        for (EngineModels list : distinct) {
            for (EngineModels.Model model : list.models()) {
                owners.add(model.owner());
                if (model.isAdapter()) {
                    byName.putIfAbsent(model.name(), new ServedModel(model.name(), ServedModel.Kind.ADAPTER));
                    baseOfAdapter.put(model.name(), model.parent());
                }
            }
        }
        // An engine serves its base model to a request that names none.
        Set<ServedModel> bases = byName.values().stream()
                .filter(model -> model.kind() == ServedModel.Kind.BASE)
                .collect(Collectors.toSet());
        hasSeveralBases = bases.stream().map(ServedModel::name).distinct().count() > 1;
        if (bases.size() == 1) {
            byName.put("", bases.iterator().next());
        }
    }

    /**
     * Names are aliases only if one engine lists them with the same root, since two pods may mount different models at
     * the same path. They go by the engine's first name, which replicas that know no aliases also see most.
     */
    private void addBaseModels(EngineModels list) {
        Map<String, List<EngineModels.Model>> byRoot = list.models().stream()
                .filter(model -> !model.isAdapter())
                .collect(Collectors.groupingBy(model -> model.root().isEmpty() ? model.name() : model.root()));
        byRoot.forEach((root, models) -> {
            Set<String> aliases = Stream.concat(Stream.of(root), models.stream().map(EngineModels.Model::name))
                    .collect(Collectors.toSet());
            var served = new ServedModel(models.get(0).name(), ServedModel.Kind.BASE, aliases);
            models.forEach(model -> byName.merge(model.name(), served, ModelCatalog::merged));
        });
    }

    /** Where engines disagree, every replica settles on the same name. */
    private static ServedModel merged(ServedModel one, ServedModel other) {
        return new ServedModel(
                Collections.min(List.of(one.name(), other.name())),
                ServedModel.Kind.BASE,
                Sets.union(one.aliases(), other.aliases()));
    }

    /** Says what a request's model name means. The adapter's path is its {@code lora_path}, or empty. */
    public ServedModel resolve(String name, String adapterPath, Dialect dialect) {
        boolean isVllm = dialect == Dialect.VLLM && owners.contains("vllm");
        boolean isSglang = dialect == Dialect.SGLANG || owners.contains("sglang");
        ServedModel listed = byName.get(name);
        int colon = name.indexOf(':');
        // SGLang names an adapter as base:adapter or in lora_path. For vLLM a colon is only part of a name.
        if (!isVllm && listed == null && colon >= 0 && (isSglang || byName.containsKey(name.substring(0, colon)))) {
            return new ServedModel(name.substring(colon + 1).strip(), ServedModel.Kind.ADAPTER);
        }
        if (!isVllm && !adapterPath.isEmpty()) {
            return new ServedModel(adapterPath, ServedModel.Kind.ADAPTER);
        }
        if (listed != null) {
            return listed;
        }
        // SGLang serves its base model under any name.
        ServedModel unlisted = new ServedModel(
                name,
                isComplete && !isSglang && !byName.isEmpty() ? ServedModel.Kind.UNLISTED : ServedModel.Kind.UNKNOWN);
        return isSglang ? byName.getOrDefault("", unlisted) : unlisted;
    }

    @Override
    public @Nullable String baseOf(ServedModel model) {
        ServedModel base = byName.get(
                model.kind() == ServedModel.Kind.BASE ? model.name() : baseOfAdapter.getOrDefault(model.name(), ""));
        return base == null ? null : base.name();
    }

    @Override
    public boolean lists(String name) {
        return byName.containsKey(name);
    }

    @Override
    public boolean lacks(Address engine, String name) {
        Listed listed = lists.get(engine);
        return listed != null && !listed.names().contains(name);
    }

    /** Null if the engine has not listed its models. */
    public @Nullable EngineModels listOf(Address engine) {
        Listed listed = lists.get(engine);
        return listed == null ? null : listed.list();
    }

    /** Every name that any engine lists. */
    public Set<String> names() {
        return Collections.unmodifiableSet(byName.keySet());
    }

    @Override
    public boolean areAlike() {
        return areAlike;
    }

    @Override
    public boolean hasSeveralBases() {
        return hasSeveralBases;
    }

    @Override
    public boolean hasListed(Address engine) {
        return lists.containsKey(engine);
    }

    @Override
    public long contextLength(Address engine, @Nullable String base) {
        Listed listed = lists.get(engine);
        for (EngineModels.Model model : listed == null ? List.<EngineModels.Model>of() : listed.bases()) {
            if (base == null || model.name().equals(base)) {
                return model.contextLength();
            }
        }
        return 0;
    }
}
