package io.epp.scheduling.config;

import io.epp.datastore.support.Findings;
import io.epp.datastore.support.Units;
import io.epp.datastore.support.YamlNode;
import io.epp.scheduling.AdmissionPolicy;
import io.epp.scheduling.AdmissionPolicy.BandRules;
import io.epp.scheduling.AdmissionPolicy.Flow;
import io.epp.scheduling.AdmissionPolicy.Limits;
import io.epp.scheduling.Named;
import io.epp.scheduling.api.Fairness;
import io.epp.scheduling.api.Ordering;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.SaturationDetector;
import io.epp.scheduling.api.TenantIdentity;
import io.epp.scheduling.api.UsageLimit;
import io.epp.scheduling.config.PluginSet.Instance;
import io.epp.scheduling.config.legacy.Environment;
import io.epp.scheduling.config.legacy.LegacyFlowControl;
import io.epp.scheduling.config.schema.Binder;
import io.epp.scheduling.config.schema.Schema;
import io.epp.scheduling.config.schema.Schema.Text;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Builds the admission settings of a config. */
final class AdmissionAssembler {
    static final String GATE = "flowControl";

    private static final String DETECTOR = "utilization-detector";
    private final PluginSet plugins;
    private final Findings findings;
    private final YamlNode root;
    private final Schema.FlowControl section;
    private final Map<String, Object> described = new LinkedHashMap<>();

    AdmissionAssembler(Schema.Document document, YamlNode root, PluginSet plugins, Findings findings) {
        this.plugins = plugins;
        this.findings = findings;
        this.root = root;
        section = document.flowControl();
    }

    /** Null if there were errors. */
    @Nullable
    AdmissionPolicy assemble(boolean gated, Environment environment) {
        Named<SaturationDetector> detector = detector(environment);
        Named<TenantIdentity> tenants = null;
        Flow flow = null;
        if (gated) {
            flow = flow();
            tenants = plugins.ofKind(TenantIdentity.class).stream()
                    .findFirst()
                    .map(first -> first.use(TenantIdentity.class))
                    .orElse(null);
        } else if (Objects.requireNonNullElse(root.field(GATE).asMap(), Map.<String, YamlNode>of()).keySet().stream()
                .anyMatch(field -> !field.equals("saturationDetector"))) {
            findings.warn(root.field(GATE), "has no effect without featureGates: [flowControl]");
        }
        return detector == null || (gated && flow == null) ? null : new AdmissionPolicy(detector, flow, tenants);
    }

    /** The flowControl section, with its defaults. */
    Map<String, Object> describe() {
        return described;
    }

    private @Nullable Named<SaturationDetector> detector(Environment environment) {
        LegacyFlowControl.Detector given = LegacyFlowControl.detector(root, section, findings);
        Text reference = given.reference();
        if (reference == null
                && (!given.thresholds().isEmpty() || plugins.firstOf(DETECTOR).isEmpty())) {
            reference = new Text(
                    plugins.inject(DETECTOR, given.at(), given.parameters(environment))
                            .name(),
                    given.at());
        }
        Named<SaturationDetector> found = find(reference, DETECTOR, SaturationDetector.class, "saturation detector");
        if (found == null) {
            return null;
        }
        described.put("saturationDetector", Map.of("pluginRef", found.name()));
        return found;
    }

    private @Nullable Flow flow() {
        if (section.enableEviction()) {
            described.put("enableEviction", true);
        }
        Limits limits = limits(section.maxRequests(), section.maxBytes(), Limits.NONE, described);
        if (section.noEndpointRequestTTL() != null) {
            described.put("noEndpointRequestTTL", Binder.unbind(section.noEndpointRequestTTL()));
        }
        Named<UsageLimit> usageLimit = find(
                section.usageLimitPolicyPluginRef(),
                "static-usage-limit-policy",
                UsageLimit.class,
                "usage limit policy");
        BandRules usual = band(section.defaultPriorityBand(), section("defaultPriorityBand"));
        Schema.Band forNegative = section.defaultNegativePriorityBand();
        BandRules negative = forNegative == null ? usual : band(forNegative, section("defaultNegativePriorityBand"));
        Map<Integer, BandRules> bands = new HashMap<>();
        List<Map<String, Object>> listed = new ArrayList<>();
        for (Schema.Band band : section.priorityBands()) {
            Map<String, Object> fields = new LinkedHashMap<>(Map.of("priority", band.priority()));
            listed.add(fields);
            BandRules rules = band(band, fields);
            if (rules != null && bands.put(band.priority(), rules) != null) {
                findings.error(
                        root.field(GATE).field("priorityBands"), "two bands have the priority " + band.priority());
            }
        }
        described.put("priorityBands", listed);
        if (usageLimit == null || usual == null || negative == null) {
            return null;
        }
        described.put("usageLimitPolicyPluginRef", usageLimit.name());
        return new Flow(limits, usageLimit, Map.copyOf(bands), usual, negative, section.enableEviction());
    }

    private Map<String, Object> section(String name) {
        Map<String, Object> fields = new LinkedHashMap<>();
        described.put(name, fields);
        return fields;
    }

    private @Nullable BandRules band(Schema.Band band, Map<String, Object> fields) {
        Limits limits = limits(band.maxRequests(), band.maxBytes(), Limits.OF_A_BAND, fields);
        Named<Fairness> fairness =
                find(band.fairnessPolicyRef(), "global-strict-fairness-policy", Fairness.class, "fairness policy");
        Named<Ordering> ordering =
                find(band.orderingPolicyRef(), "fcfs-ordering-policy", Ordering.class, "ordering policy");
        if (fairness == null || ordering == null) {
            return null;
        }
        Duration ttl = Objects.requireNonNullElse(band.defaultRequestTTL(), section.defaultRequestTTL());
        fields.put("fairnessPolicyRef", fairness.name());
        fields.put("orderingPolicyRef", ordering.name());
        fields.put("defaultRequestTTL", Binder.unbind(ttl));
        return new BandRules(
                limits, fairness, ordering, ttl, Objects.requireNonNullElse(section.noEndpointRequestTTL(), ttl));
    }

    private Limits limits(@Nullable Text requests, @Nullable Text bytes, Limits usual, Map<String, Object> fields) {
        var limits = new Limits(quantity(requests, usual.requests()), quantity(bytes, usual.bytes()));
        fields.put("maxRequests", limits.requests() == Long.MAX_VALUE ? 0 : limits.requests());
        fields.put("maxBytes", limits.bytes() == Long.MAX_VALUE ? 0 : limits.bytes());
        return limits;
    }

    private long quantity(@Nullable Text text, long usual) {
        if (text == null) {
            return usual;
        }
        try {
            long value = Units.quantity(text.value().strip());
            return value == 0 ? usual : value;
        } catch (IllegalArgumentException e) {
            findings.error(text.at(), String.valueOf(e.getMessage()));
            return usual;
        }
    }

    /** As in the Go pickers, a default type may be named without being declared. */
    private <T extends Plugin> @Nullable Named<T> find(
            @Nullable Text reference, String usualType, Class<T> kind, String noun) {
        Instance instance = reference == null || (reference.value().equals(usualType) && !plugins.has(usualType))
                ? plugins.firstOf(usualType).orElseGet(() -> plugins.inject(usualType, root))
                : plugins.resolve(reference);
        if (instance == null || instance.isBroken()) {
            return null;
        }
        if (!instance.is(kind)) {
            findings.error(reference == null ? root : reference.at(), instance.name() + " is no " + noun);
            return null;
        }
        return instance.use(kind);
    }
}
