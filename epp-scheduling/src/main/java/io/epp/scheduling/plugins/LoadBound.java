package io.epp.scheduling.plugins;

import io.epp.datastore.Endpoint;
import java.util.List;

/** The most requests that an endpoint would plausibly hold if requests were spread at random. */
final class LoadBound {
    private static final double DEVIATIONS = 3;

    private LoadBound() {}

    static double of(List<Endpoint> candidates) {
        double sum = 0;
        for (Endpoint candidate : candidates) {
            sum += candidate.inFlight();
        }
        double mean = sum / candidates.size();
        return mean + DEVIATIONS * Math.sqrt(mean + 1);
    }
}
