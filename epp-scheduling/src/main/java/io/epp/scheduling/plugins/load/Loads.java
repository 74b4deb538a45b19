package io.epp.scheduling.plugins.load;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import java.util.List;

/** How many requests each candidate holds: this picker's own count, plus other senders' as last scraped. */
public final class Loads {
    /** A count this far above the mean is rare if requests are spread at random. */
    public static final double USUAL_DEVIATIONS = 3;

    private final double[] requests;
    private final double mean;
    private final double spread;
    private final double othersMean;

    public Loads(Cycle cycle, List<Endpoint> candidates) {
        requests = new double[candidates.size()];
        double foreignSum = 0;
        int known = 0;
        for (int i = 0; i < requests.length; i++) {
            requests[i] = candidates.get(i).foreignRequests(cycle.now());
            if (!Double.isNaN(requests[i])) {
                foreignSum += requests[i];
                known++;
            }
        }
        double whenUnknown = foreignSum / Math.max(1, known);
        othersMean = whenUnknown;
        double sum = 0;
        for (int i = 0; i < requests.length; i++) {
            requests[i] = candidates.get(i).inFlight() + (Double.isNaN(requests[i]) ? whenUnknown : requests[i]);
            sum += requests[i];
        }
        mean = sum / requests.length;
        spread = Math.sqrt(mean + 1);
    }

    public double of(int candidate) {
        return requests[candidate];
    }

    public double mean() {
        return mean;
    }

    /** The part of the mean that other senders have sent. */
    public double othersMean() {
        return othersMean;
    }

    /** Never true of the least loaded candidate. */
    public boolean isPastBound(int candidate, double deviations) {
        return requests[candidate] > mean + deviations * spread;
    }
}
