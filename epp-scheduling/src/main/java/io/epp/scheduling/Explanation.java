package io.epp.scheduling;

import io.epp.datastore.EndpointSpec;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Why one profile chose as it did. Its lists of endpoints are cut short, so its size does not grow with the pool's.
 *
 * @param eligible how many endpoints it began with
 * @param scored how many the filters left
 * @param best the pick, then the others with the highest totals
 * @param tie null unless another candidate had the same total as the pick
 */
public record Explanation(
        String profile,
        int eligible,
        List<Dropped> filters,
        int scored,
        List<Candidate> best,
        List<String> scorersWithoutInput,
        @Nullable Tie tie) {
    /** The endpoints that one filter or rule left out. The reason is null where its name says it all. */
    public record Dropped(String filter, @Nullable String reason, int count, List<EndpointSpec> first) {
        public Dropped(String filter, int count, List<EndpointSpec> first) {
            this(filter, null, count, first);
        }
    }

    /**
     * How the pick won against its equals.
     *
     * @param count the candidates that tied, including the pick
     * @param brokenBy the name of the scorer or picker that chose among them
     * @param rule that plugin's own words; empty if it gives none
     */
    public record Tie(int count, String brokenBy, String rule) {}

    public record Candidate(EndpointSpec endpoint, boolean picked, double total, List<Score> scores) {}

    /** A score that was not known is NaN, and the mean of the others stood in for it. */
    public record Score(String scorer, Map<String, Double> input, double score, double weight) {}
}
