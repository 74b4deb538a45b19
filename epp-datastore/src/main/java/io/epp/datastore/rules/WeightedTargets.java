package io.epp.datastore.rules;

import java.util.List;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** One rule's division of traffic among its targets. */
final class WeightedTargets {
    private final String ruleName;
    private final List<Target> targets;
    private final long totalWeight;

    WeightedTargets(String ruleName, List<Target> targets) {
        this.ruleName = ruleName;
        this.targets = targets;
        totalWeight = targets.stream().mapToLong(Target::weight).sum();
    }

    String ruleName() {
        return ruleName;
    }

    /** Null if there are no targets. */
    @Nullable
    String draw(RandomGenerator random) {
        if (targets.isEmpty()) {
            return null;
        }
        if (totalWeight == 0) {
            return targets.get(random.nextInt(targets.size())).model();
        }
        long ticket = random.nextLong(totalWeight);
        int index = 0;
        while (ticket >= targets.get(index).weight()) {
            ticket -= targets.get(index++).weight();
        }
        return targets.get(index).model();
    }
}
