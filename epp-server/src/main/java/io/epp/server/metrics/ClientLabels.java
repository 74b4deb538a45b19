package io.epp.server.metrics;

import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Bounds the label values that clients choose. It caps combinations, since a cap on each label would multiply. */
final class ClientLabels {
    private static final String OTHER = "other";
    private static final int MAX_LENGTH = 200;
    private static final int TARGETS_OF_A_MODEL = 16;

    record Values(String model, String targetModel, String fairnessId) {
        private Values anyTenant() {
            return new Values(model, targetModel, OTHER);
        }
    }

    private final int limit;
    private final Set<Values> withTenant = ConcurrentHashMap.newKeySet();
    private final Set<Values> models = new HashSet<>();

    ClientLabels(int limit) {
        this.limit = limit;
    }

    Values admit(String model, String targetModel, String fairnessId, boolean isConfigured) {
        var values = new Values(printable(model), printable(targetModel), printable(fairnessId));
        return withTenant.contains(values) ? values : admitNew(values, isConfigured);
    }

    private synchronized Values admitNew(Values values, boolean isConfigured) {
        // Even a configured model can come with any target, by the rewrite header.
        if (models.size() < limit
                || (isConfigured
                        && models.stream()
                                        .filter(known -> known.model().equals(values.model()))
                                        .count()
                                < TARGETS_OF_A_MODEL)) {
            models.add(values.anyTenant());
        }
        if (!models.contains(values.anyTenant())) {
            return new Values(OTHER, OTHER, OTHER);
        }
        if (withTenant.size() < limit) {
            withTenant.add(values);
        }
        return withTenant.contains(values) ? values : values.anyTenant();
    }

    /** Unpaired surrogates would all be written as "?", and two series that read alike make the page invalid. */
    private static String printable(String value) {
        boolean broken = value.codePoints().anyMatch(point -> Character.getType(point) == Character.SURROGATE);
        return broken || value.length() > MAX_LENGTH ? OTHER : value;
    }
}
