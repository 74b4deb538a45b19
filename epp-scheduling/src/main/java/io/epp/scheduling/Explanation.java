package io.epp.scheduling;

import io.epp.datastore.EndpointSpec;
import java.util.List;
import java.util.Map;

/**
 * Why one profile chose as it did. Its lists of endpoints are cut short, so its size does not grow with the pool's.
 *
 * @param eligible how many endpoints it began with
 * @param scored how many the filters left
 * @param best the pick, then the others with the highest totals
 */
public record Explanation(
        String profile,
        int eligible,
        List<Dropped> filters,
        int scored,
        List<Candidate> best,
        List<String> scorersWithoutInput) {
    public record Dropped(String filter, int count, List<EndpointSpec> first) {}

    public record Candidate(EndpointSpec endpoint, boolean picked, double total, List<Score> scores) {}

    /** A score that was not known is NaN, and the mean of the others stood in for it. */
    public record Score(String scorer, Map<String, Double> input, double score, double weight) {}
}
