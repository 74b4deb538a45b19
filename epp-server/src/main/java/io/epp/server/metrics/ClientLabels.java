package io.epp.server.metrics;

import java.util.HashSet;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Bounds the label values that clients choose. Models and tenants are capped as pairs, or the caps would multiply. */
final class ClientLabels {
    static final String OTHER = "other";
    private static final int MAX_LENGTH = 200;

    record Pair(String model, String fairnessId) {}

    private final int limit;
    private final Set<Pair> pairs = ConcurrentHashMap.newKeySet();
    private final Set<String> models = new HashSet<>();

    ClientLabels(int limit) {
        this.limit = limit;
    }

    Pair admit(String model, String fairnessId) {
        var pair = new Pair(printable(model), printable(fairnessId));
        return pairs.contains(pair) ? pair : admitNew(pair);
    }

    private synchronized Pair admitNew(Pair pair) {
        if (models.size() < limit) {
            models.add(pair.model());
        }
        if (!models.contains(pair.model())) {
            return new Pair(OTHER, OTHER);
        }
        if (pairs.size() < limit) {
            pairs.add(pair);
        }
        return pairs.contains(pair) ? pair : new Pair(pair.model(), OTHER);
    }

    /** Unpaired surrogates would all be written as "?", and two series that read alike make the page invalid. */
    private static String printable(String value) {
        boolean broken = value.codePoints().anyMatch(point -> Character.getType(point) == Character.SURROGATE);
        return broken || value.length() > MAX_LENGTH ? OTHER : value;
    }
}
