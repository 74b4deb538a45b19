package io.epp.scheduling.config;

import io.epp.datastore.support.Findings;
import io.epp.datastore.support.YamlNode;
import io.epp.scheduling.Named;
import io.epp.scheduling.Profile;
import io.epp.scheduling.Profile.WeightedScorer;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.Picker;
import io.epp.scheduling.api.SaturationDetector;
import io.epp.scheduling.api.Scorer;
import io.epp.scheduling.config.PluginSet.Instance;
import io.epp.scheduling.config.schema.Schema.ProfileEntry;
import io.epp.scheduling.config.schema.Schema.Text;
import io.epp.scheduling.config.schema.Schema.WeightedRef;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Builds one scheduling profile from its references, and adds the picker if it names none. */
final class ProfileAssembler {
    static final String IMPLICIT_PROFILE = "default";

    private final PluginSet plugins;
    private final Findings findings;
    private final List<Named<Filter>> filters = new ArrayList<>();
    private final List<WeightedScorer> scorers = new ArrayList<>();
    private @Nullable Named<Picker> picker;

    private ProfileAssembler(PluginSet plugins, Findings findings) {
        this.plugins = plugins;
        this.findings = findings;
    }

    static Profile assemble(ProfileEntry entry, PluginSet plugins, Findings findings) {
        var assembler = new ProfileAssembler(plugins, findings);
        entry.plugins().forEach(assembler::add);
        Named<Picker> picker = assembler.picker;
        if (picker == null) {
            picker = plugins.ofKind(Picker.class).stream()
                    .findFirst()
                    .orElseGet(() ->
                            plugins.inject("max-score-picker", entry.name().at()))
                    .use(Picker.class);
        }
        return new Profile(List.copyOf(assembler.filters), List.copyOf(assembler.scorers), picker);
    }

    /** The profile of a config that has none: every filter, scorer and picker, in the order declared. */
    static ProfileEntry implicit(PluginSet plugins, YamlNode at) {
        List<WeightedRef> references = plugins.all().stream()
                .filter(instance -> belongsInProfile(instance)
                        && (instance.is(Scorer.class) || !instance.is(SaturationDetector.class)))
                .map(instance -> new WeightedRef(new Text(instance.name(), instance.at()), null))
                .toList();
        return new ProfileEntry(new Text(IMPLICIT_PROFILE, at), references);
    }

    static Map<String, Object> describe(String name, Profile profile) {
        List<Map<String, Object>> references = new ArrayList<>();
        profile.filters().forEach(filter -> references.add(Map.of("pluginRef", filter.name())));
        for (WeightedScorer weighted : profile.scorers()) {
            references.add(pair("pluginRef", weighted.scorer().name(), "weight", weighted.weight()));
        }
        references.add(Map.of("pluginRef", profile.picker().name()));
        return pair("name", name, "plugins", references);
    }

    private void add(WeightedRef reference) {
        Instance instance = plugins.resolve(reference.pluginRef());
        YamlNode at = reference.pluginRef().at();
        if (instance == null) {
            return;
        }
        if (!belongsInProfile(instance)) {
            findings.warn(at, instance.name() + " is no filter, scorer or picker, so listing it here has no effect");
        } else if (reference.weight() != null && !instance.is(Scorer.class)) {
            findings.warn(at, instance.name() + " is no scorer, so its weight has no effect");
        }
        if (instance.is(Filter.class)) {
            filters.add(instance.use(Filter.class));
        }
        if (instance.is(Scorer.class)) {
            scorers.add(new WeightedScorer(instance.use(Scorer.class), reference.weightOrDefault()));
        }
        if (instance.is(Picker.class)) {
            if (picker != null) {
                findings.error(at, "a profile has one picker, and this one already has " + picker.name());
            }
            picker = instance.use(Picker.class);
        }
    }

    static boolean belongsInProfile(Instance instance) {
        return instance.is(Filter.class) || instance.is(Scorer.class) || instance.is(Picker.class);
    }

    private static Map<String, Object> pair(String firstKey, Object first, String secondKey, Object second) {
        Map<String, Object> fields = new LinkedHashMap<>();
        fields.put(firstKey, first);
        fields.put(secondKey, second);
        return fields;
    }
}
