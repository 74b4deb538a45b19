package io.epp.scheduling.config;

import io.epp.datastore.support.Findings;
import io.epp.datastore.support.YamlNode;
import io.epp.scheduling.Named;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginContext;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.config.legacy.RefusedTypes;
import io.epp.scheduling.config.schema.Binder;
import io.epp.scheduling.config.schema.Schema.PluginEntry;
import io.epp.scheduling.config.schema.Schema.Text;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Makes the plugins of one config, each after those that it requires, and tracks which are put to use. */
final class PluginSet {
    /** One declared or injected plugin. */
    static final class Instance {
        private final PluginEntry entry;
        private final List<Instance> required = new ArrayList<>();
        private boolean started;
        private boolean finished;
        private boolean used;
        private @Nullable Record parameters;
        private @Nullable Plugin plugin;

        private Instance(PluginEntry entry) {
            this.entry = entry;
        }

        String name() {
            return entry.nameOrType().value();
        }

        YamlNode at() {
            return entry.type().at();
        }

        boolean is(Class<?> kind) {
            return kind.isInstance(plugin);
        }

        /** Its error has been reported, so references to it are passed over in silence. */
        boolean isBroken() {
            return plugin == null;
        }

        <T extends Plugin> Named<T> use(Class<T> kind) {
            used = true;
            required.forEach(dependency -> dependency.use(Plugin.class));
            return new Named<>(name(), entry.type().value(), kind.cast(Objects.requireNonNull(plugin)));
        }

        private Map<String, Object> describe() {
            Map<String, Object> fields = new LinkedHashMap<>();
            fields.put("type", entry.type().value());
            fields.put("name", name());
            Object values = Binder.unbind(Objects.requireNonNull(parameters));
            if (!values.equals(Map.of())) {
                fields.put("parameters", values);
            }
            return fields;
        }
    }

    private static final class BrokenDependency extends RuntimeException {}

    private final Map<String, Instance> instances = new LinkedHashMap<>();
    private final Map<String, PluginType<?>> types;
    private final List<String> profileNames;
    private final Findings findings;
    private final Binder binder;
    private final KeptState kept;

    PluginSet(
            Map<String, PluginType<?>> types,
            List<String> profileNames,
            KeptState kept,
            Findings findings,
            Binder binder) {
        this.kept = kept;
        this.types = types;
        this.profileNames = profileNames;
        this.findings = findings;
        this.binder = binder;
    }

    void declare(List<PluginEntry> entries) {
        for (PluginEntry entry : entries) {
            Text name = entry.nameOrType();
            Instance earlier = instances.putIfAbsent(name.value(), new Instance(entry));
            if (earlier != null) {
                findings.error(
                        name.at(),
                        "the name \"" + name.value() + "\" is taken by the plugin on line "
                                + earlier.at().line() + "; give each its own name");
            }
        }
        all().forEach(this::make);
    }

    /** Adds a plugin of that type with its defaults, named after the type if that name is free. */
    Instance inject(String type, YamlNode at) {
        return inject(type, at, Map.of());
    }

    Instance inject(String type, YamlNode at, Map<String, YamlNode> parameters) {
        String name = type;
        while (instances.containsKey(name)) {
            name = "default-" + name;
        }
        var instance = new Instance(new PluginEntry(new Text(type, at), new Text(name, at), at.with(parameters)));
        instances.put(name, instance);
        make(instance);
        return instance;
    }

    /** Null if the plugin is undefined or broken, which has then been reported. */
    @Nullable
    Instance resolve(Text reference) {
        Instance instance = instances.get(reference.value());
        if (instance == null && types.containsKey(reference.value())) {
            findings.error(
                    reference.at(),
                    "no plugin is named \"" + reference.value() + "\"; declare one of that type under plugins");
        } else if (instance == null) {
            findings.error(reference.at(), Findings.unknown("plugin", reference.value(), instances.keySet()));
        }
        return instance == null || instance.isBroken() ? null : instance;
    }

    List<Instance> all() {
        return List.copyOf(instances.values());
    }

    boolean has(String name) {
        return instances.containsKey(name);
    }

    Optional<Instance> firstOf(String type) {
        return all().stream()
                .filter(instance -> instance.entry.type().value().equals(type) && !instance.isBroken())
                .findFirst();
    }

    List<Instance> ofKind(Class<?> kind) {
        return all().stream().filter(instance -> instance.is(kind)).toList();
    }

    /** The plugins in use. Each of the others gets a warning. */
    List<Named<?>> finish() {
        List<Named<?>> used = new ArrayList<>();
        for (Instance instance : all()) {
            if (instance.used) {
                used.add(instance.use(Plugin.class));
            } else {
                findings.warn(instance.at(), instance.name() + " has no effect, because " + "nothing refers to it");
            }
        }
        return used;
    }

    List<Map<String, Object>> describe() {
        return all().stream().map(Instance::describe).toList();
    }

    private void make(Instance instance) {
        if (instance.started) {
            return;
        }
        instance.started = true;
        Text typeName = instance.entry.type();
        PluginType<?> type = types.get(typeName.value());
        if (type == null) {
            findings.error(
                    typeName.at(),
                    RefusedTypes.explain(typeName.value())
                            .orElseGet(() -> Findings.unknown("plugin type", typeName.value(), types.keySet())));
        } else {
            make(instance, type);
        }
        instance.finished = true;
    }

    private <P extends Record> void make(Instance instance, PluginType<P> type) {
        YamlNode node = instance.entry.parameters();
        try {
            P parameters = binder.bind(node, type.parameters());
            instance.parameters = parameters;
            instance.plugin = parameters == null ? null : type.factory().apply(parameters, new Context(instance));
        } catch (IllegalArgumentException refusal) {
            binder.reportRefusal(node.isNull() ? instance.at() : node, refusal);
        } catch (BrokenDependency alreadyReported) {
            instance.plugin = null;
        } catch (RuntimeException | LinkageError fault) {
            findings.error(instance.at(), "the plugin failed to start: " + fault);
        }
    }

    private final class Context implements PluginContext {
        private final Instance owner;

        Context(Instance owner) {
            this.owner = owner;
        }

        @Override
        public List<String> profileNames() {
            return profileNames;
        }

        @Override
        public <T extends Plugin> T require(String name, Class<T> kind) {
            Instance dependency = instances.get(name);
            if (dependency == null) {
                if (!types.containsKey(name)) {
                    throw new IllegalArgumentException(Findings.unknown("plugin", name, instances.keySet()));
                }
                dependency = inject(name, owner.at());
            }
            make(dependency);
            if (!dependency.finished) {
                throw new IllegalArgumentException("\"" + name + "\" depends on itself");
            }
            if (dependency.isBroken()) {
                throw new BrokenDependency();
            }
            if (!dependency.is(kind)) {
                throw new IllegalArgumentException("\"" + name + "\" is a "
                        + dependency.entry.type().value() + ", which is not a " + kind.getSimpleName());
            }
            owner.required.add(dependency);
            return kind.cast(Objects.requireNonNull(dependency.plugin));
        }

        @Override
        public Optional<String> firstOf(String type) {
            return all().stream()
                    .filter(instance -> instance.entry.type().value().equals(type))
                    .map(Instance::name)
                    .findFirst();
        }

        @Override
        public LongSupplier claimIndexBytes() {
            return kept.claimShare(owner);
        }

        @Override
        public <T> T keep(Object key, Supplier<T> fresh) {
            return kept.keep(owner, List.of(owner.entry.type().value(), key), fresh);
        }

        @Override
        public Plugin builtIn(String reason) {
            warn(owner.name() + " is not needed: " + reason);
            owner.used = true;
            return new Plugin() {};
        }

        @Override
        public void warn(String message) {
            findings.warn(owner.at(), message);
        }
    }
}
