package io.epp.scheduling.config;

import io.epp.datastore.support.Findings;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.datastore.support.YamlNode;
import io.epp.datastore.support.YamlReader;
import io.epp.scheduling.AdmissionPolicy;
import io.epp.scheduling.Named;
import io.epp.scheduling.Policy;
import io.epp.scheduling.Profile;
import io.epp.scheduling.api.Admitter;
import io.epp.scheduling.api.Fairness;
import io.epp.scheduling.api.Gate;
import io.epp.scheduling.api.HeaderWriter;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginProvider;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.ProfileHandler;
import io.epp.scheduling.api.RequestObserver;
import io.epp.scheduling.api.Screener;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.config.PluginSet.Instance;
import io.epp.scheduling.config.legacy.Environment;
import io.epp.scheduling.config.legacy.LegacyFlowControl;
import io.epp.scheduling.config.legacy.LegacyPlugins;
import io.epp.scheduling.config.schema.Binder;
import io.epp.scheduling.config.schema.Schema;
import io.epp.scheduling.config.schema.Schema.Document;
import io.epp.scheduling.config.schema.Schema.ProfileEntry;
import io.epp.scheduling.config.schema.Schema.Text;
import io.epp.scheduling.plugins.BuiltInPlugins;
import io.epp.scheduling.plugins.prefix.PrecisePrefixCacheProducer;
import io.epp.scheduling.plugins.prefix.TokenProducer;
import io.epp.scheduling.plugins.profile.Deciders;
import io.epp.scheduling.plugins.settings.BuiltInEntries;
import io.epp.scheduling.plugins.settings.Dcgm;
import io.epp.scheduling.plugins.settings.FileDiscoveryPlugin;
import io.epp.scheduling.plugins.settings.ScrapePlugins;
import io.epp.scheduling.plugins.tenant.AttributeReporter;
import io.epp.scheduling.plugins.tenant.TenantCaps;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.ServiceLoader;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Loads EndpointPickerConfigs. It opens none of the files or addresses that a config names. */
public final class ConfigLoader {
    private final Map<String, PluginType<?>> types = new HashMap<>();
    private final LongSupplier indexBytes;
    private @Nullable Boolean flowControl;
    private final Environment environment;

    /**
     * Knows the plugins on the class path and those given.
     *
     * @param indexBytes the memory that a config's prefix indexes may take together
     */
    public ConfigLoader(LongSupplier indexBytes, Environment environment, List<PluginType<?>> extraTypes) {
        this.indexBytes = indexBytes;
        this.environment = environment;
        ServiceLoader.load(PluginProvider.class)
                .forEach(provider -> provider.types().forEach(this::register));
        extraTypes.forEach(this::register);
    }

    public ConfigLoader(long indexBytes, PluginType<?>... extraTypes) {
        this(() -> indexBytes, new Environment(Map.of()), List.of(extraTypes));
    }

    /** Every type that a config may name, with its parameters' record; an old name has none. */
    public Map<String, Optional<Class<? extends Record>>> registry() {
        Map<String, Optional<Class<? extends Record>>> all = new TreeMap<>();
        types.forEach((name, type) -> all.put(name, Optional.of(type.parameters())));
        LegacyPlugins.aliases().forEach(alias -> all.put(alias, Optional.empty()));
        return all;
    }

    /** The text of the config that runs when none is given. */
    public static String defaultText() {
        return shippedText("default.yaml");
    }

    /** A shipped config, with the session gate added. */
    public static String withSessionGate(String shipped) {
        return shipped.replaceFirst("(?m)^plugins:\n", "plugins:\n  - type: session-gate\n");
    }

    /** The text of one of the policies in {@code config/}. */
    public static String shippedText(String file) {
        try (InputStream in = Objects.requireNonNull(ConfigLoader.class.getResourceAsStream(file))) {
            return new String(in.readAllBytes(), StandardCharsets.UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Makes those feature gates, each {@code name} or {@code name=bool}, override every config's. Gives any warnings. */
    public List<String> overrideGates(List<String> gates) throws InvalidDocumentException {
        var findings = new Findings("--feature-gates");
        YamlNode nowhere = YamlReader.read("", findings);
        flowControl = IgnoredSettings.readGates(
                gates.stream().map(gate -> new Text(gate, nowhere)).toList(), findings);
        findings.throwIfErrors();
        return findings.warnings();
    }

    /** Each call makes new plugins. Messages call the config by {@code source}. */
    public Config load(String source, String text) throws InvalidDocumentException {
        return load(source, text, null);
    }

    /**
     * The plugins share the indexes and counts of the previous config, which is left in working order. A config that
     * follows another must list a plugin.
     */
    public Config load(String source, String text, @Nullable Config previous) throws InvalidDocumentException {
        var findings = new Findings(source);
        YamlNode root = YamlReader.read(text, findings);
        Document document = readDocument(root, findings);
        if (previous != null && document.plugins().isEmpty() && findings.errorCount() == 0) {
            findings.error(root.field("plugins"), "the config lists no plugin; is the file cut short?");
        }
        Boolean inFile = IgnoredSettings.readGates(document.featureGates(), findings);
        Boolean gate = flowControl != null ? flowControl : inFile;
        boolean gated = gate != null ? gate : LegacyFlowControl.isOn(environment);
        var kept = new KeptState(indexBytes, previous == null ? null : previous.kept());

        List<ProfileEntry> declared = document.schedulingProfiles();
        List<String> profileNames = declared.isEmpty()
                ? List.of(ProfileAssembler.IMPLICIT_PROFILE)
                : declared.stream()
                        .map(entry -> entry.name().value())
                        .distinct()
                        .toList();
        // The oldest generation ignored parameters that it did not know, so its configs may carry some.
        boolean strict = !document.apiVersion().value().equals(Schema.OLDEST_VERSION);
        var plugins = new PluginSet(types, profileNames, kept, findings, new Binder(findings, "parameter", strict));
        plugins.declare(LegacyPlugins.translate(document.plugins(), findings));

        Map<String, Profile> profiles = new LinkedHashMap<>();
        for (ProfileEntry entry : declared.isEmpty() ? List.of(ProfileAssembler.implicit(plugins, root)) : declared) {
            Text name = entry.name();
            if (profiles.put(name.value(), ProfileAssembler.assemble(entry, plugins, findings)) != null) {
                findings.error(name.at(), "another profile is also named \"" + name.value() + "\"");
            }
        }
        Named<ProfileHandler> handler = handler(plugins, profiles.size(), root, findings);
        Named<FileDiscoveryPlugin> discovery = discovery(document, plugins, findings);
        ScrapePlugins.MetricsSource metricsSource = onlyOne(ScrapePlugins.MetricsSource.class, plugins, findings);
        ScrapePlugins.Extractor metricsExtractor = onlyOne(ScrapePlugins.Extractor.class, plugins, findings);
        onlyOne(TenantCaps.class, plugins, findings);
        plugins.ofKind(PrecisePrefixCacheProducer.class).stream()
                .skip(1)
                .forEach(second -> findings.error(
                        second.at(),
                        "a config can have only one " + PrefixProducer.PRECISE + "; scorers can share it"));
        IgnoredSettings.report(document, root, plugins, findings);
        var admission = new AdmissionAssembler(document, root, plugins, findings);
        AdmissionPolicy admitting = admission.assemble(gated, environment);
        findings.throwIfErrors();

        useUnlisted(plugins);
        List<Named<?>> inUse = plugins.finish();
        Set<Trait> traits = traitsOf(inUse, root, findings);
        var policy =
                new Policy(Objects.requireNonNull(handler), profiles, Objects.requireNonNull(admitting), inUse, traits);
        if (previous == null) {
            kept.takeOver(0);
        }
        Map<String, Object> effective = describe(plugins, profiles, discovery);
        effective.put(AdmissionAssembler.GATE, admission.describe());
        if (gated) {
            effective.put("featureGates", List.of(AdmissionAssembler.GATE));
        }
        return new Config(
                policy,
                discovery == null ? null : discovery.plugin(),
                metricsSource,
                metricsExtractor,
                effective,
                findings.warnings(),
                kept);
    }

    private static Set<Trait> traitsOf(List<Named<?>> plugins, YamlNode root, Findings findings) {
        Set<Trait> traits = EnumSet.noneOf(Trait.class);
        for (Named<?> named : plugins) {
            Plugin plugin = named.plugin();
            if ((plugin instanceof LeaseObserver || plugin instanceof RequestObserver || plugin instanceof HeaderWriter)
                    && !plugin.getClass().getName().startsWith(BuiltInPlugins.class.getPackageName() + ".")) {
                traits.add(Trait.READS_WHOLE_PROMPT_LATER);
            }
            try {
                traits.addAll(plugin.traits());
            } catch (RuntimeException | LinkageError | StackOverflowError | AssertionError e) {
                findings.warn(
                        root, "the checks will overlook " + named.name() + ", which failed to give its traits: " + e);
            }
        }
        return traits;
    }

    /** No field of a config refers to these, so they work once declared. One that also filters or scores must be listed. */
    private static void useUnlisted(PluginSet plugins) {
        plugins.all().stream()
                .filter(instance -> (instance.is(Admitter.class)
                                || instance.is(Gate.class)
                                || instance.is(Screener.class)
                                || instance.is(BuiltInEntries.SecuredModels.class)
                                || instance.is(Dcgm.Readings.class)
                                || instance.is(TokenProducer.class)
                                || plugins.firstOf(Deciders.PREFIX_BASED.name())
                                        .filter(instance::equals)
                                        .isPresent()
                                || instance.is(AttributeReporter.class)
                                || instance.is(HeaderWriter.class)
                                || instance.is(RequestObserver.class))
                        && !ProfileAssembler.belongsInProfile(instance)
                        && !instance.is(Fairness.class))
                .forEach(instance -> instance.use(Plugin.class));
    }

    private void register(PluginType<?> type) {
        if (types.putIfAbsent(type.name(), type) != null) {
            throw new IllegalStateException("two plugins have the type " + type.name());
        }
    }

    private static Document readDocument(YamlNode root, Findings findings) throws InvalidDocumentException {
        String kind = root.field("kind").asText();
        if (root.isNull()) {
            findings.error(root, "the config is empty");
        } else if (kind != null && !kind.equals(Schema.KIND)) {
            findings.error(root.field("kind"), Findings.unknown("kind", kind, List.of(Schema.KIND)));
        }
        findings.throwIfErrors();
        Document document =
                new Binder(findings, "field", true).droppingMisfits().bind(root, Document.class);
        if (document == null) {
            throw findings.failure();
        }
        Text version = document.apiVersion();
        if (!Schema.VERSIONS.contains(version.value())) {
            findings.error(version.at(), Findings.unknown("apiVersion", version.value(), Schema.VERSIONS));
        }
        return document;
    }

    private static @Nullable Named<ProfileHandler> handler(
            PluginSet plugins, int profiles, YamlNode root, Findings findings) {
        List<Instance> handlers = plugins.ofKind(ProfileHandler.class);
        if (handlers.size() > 1) {
            findings.error(
                    handlers.get(1).at(),
                    "a config has one profile handler, and this one already has "
                            + handlers.get(0).name());
        }
        if (!handlers.isEmpty()) {
            return handlers.get(0).use(ProfileHandler.class);
        }
        if (plugins.all().stream().anyMatch(Instance::isBroken)) {
            return null;
        }
        if (profiles == 1) {
            return plugins.inject("single-profile-handler", root).use(ProfileHandler.class);
        }
        findings.error(root.field("schedulingProfiles"), profiles + " profiles need a profile handler under plugins");
        return null;
    }

    private static @Nullable Named<FileDiscoveryPlugin> discovery(
            Document document, PluginSet plugins, Findings findings) {
        Schema.Discovery discovery =
                document.dataLayer() == null ? null : document.dataLayer().discovery();
        Text reference = discovery == null ? null : discovery.endpointsRef();
        Instance instance = reference == null ? null : plugins.resolve(reference);
        if (reference == null || instance == null) {
            return null;
        }
        if (!instance.is(FileDiscoveryPlugin.class)) {
            findings.error(
                    reference.at(), instance.name() + " does not discover endpoints; use a file-discovery plugin");
            return null;
        }
        return instance.use(FileDiscoveryPlugin.class);
    }

    /** A setting that applies as soon as it is declared. */
    private static <T extends Plugin> @Nullable T onlyOne(Class<T> kind, PluginSet plugins, Findings findings) {
        List<Instance> declared = plugins.ofKind(kind);
        if (declared.size() > 1) {
            findings.error(
                    declared.get(1).at(),
                    "a config can have only one " + declared.get(1).use(kind).type());
        }
        return declared.isEmpty() ? null : declared.get(0).use(kind).plugin();
    }

    private static Map<String, Object> describe(
            PluginSet plugins, Map<String, Profile> profiles, @Nullable Named<FileDiscoveryPlugin> discovery) {
        Map<String, Object> document = new LinkedHashMap<>();
        document.put("apiVersion", Schema.NEWEST_VERSION);
        document.put("kind", Schema.KIND);
        document.put("plugins", plugins.describe());
        document.put(
                "schedulingProfiles",
                profiles.entrySet().stream()
                        .map(entry -> ProfileAssembler.describe(entry.getKey(), entry.getValue()))
                        .toList());
        if (discovery != null) {
            document.put("dataLayer", Map.of("discovery", Map.of("endpoints", Map.of("pluginRef", discovery.name()))));
        }
        return document;
    }
}
