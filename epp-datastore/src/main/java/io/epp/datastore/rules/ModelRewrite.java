package io.epp.datastore.rules;

import java.time.Instant;
import java.util.List;

/** One InferenceModelRewrite object. */
public record ModelRewrite(String name, Instant created, List<Rule> rules) {
    /** With no models, it matches every model. */
    public record Rule(List<String> models, List<Target> targets) {
        public Rule {
            models = List.copyOf(models);
            targets = List.copyOf(targets);
        }
    }

    public ModelRewrite {
        rules = List.copyOf(rules);
    }
}
