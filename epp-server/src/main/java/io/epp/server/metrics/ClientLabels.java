package io.epp.server.metrics;

import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Bounds the label values that clients choose. They are capped as combinations, or the caps would multiply. */
final class ClientLabels {
    private static final String OTHER = "other";
    private static final int MAX_LENGTH = 200;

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

    Values admit(String model, String targetModel, String fairnessId) {
        var values = new Values(printable(model), printable(targetModel), printable(fairnessId));
        return withTenant.contains(values) ? values : admitNew(values);
    }

    private synchronized Values admitNew(Values values) {
        if (models.size() < limit) {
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
