package io.epp.datastore.rules;

import java.time.Instant;
import java.util.List;

/** One object of the kind that objectives and rewrites replaced. With no targets, the model keeps its name. */
public record InferenceModel(String name, Instant created, String model, int priority, List<Target> targets) {
    public InferenceModel {
        targets = List.copyOf(targets);
    }
}
