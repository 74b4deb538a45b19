package io.epp.scheduling;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.Profile.WeightedScorer;
import io.epp.scheduling.api.Picker;
import io.epp.scheduling.api.Scorer;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Works out whether a pick tied with other candidates, and which plugin broke the tie. */
final class Ties {
    private Ties() {}

    /** Returns null if there was no tie. Call it before the pick is counted, since a picker may have gone by the load. */
    static Explanation.@Nullable Tie explain(
            List<WeightedScorer> scorers,
            Named<Picker> picker,
            List<Endpoint> candidates,
            double[] totals,
            int picked,
            PluginInvoker invoker) {
        String scorerName = "";
        String scorerRule = "";
        double margin = 0;
        for (WeightedScorer weighted : scorers) {
            Named<Scorer> scorer = weighted.scorer();
            String rule = invoker.ask(scorer, scorer.plugin()::tieBreak, () -> "");
            if (!rule.isEmpty()) {
                scorerName = scorer.name();
                scorerRule = rule;
                // The factor leaves room for rounding in the totals.
                margin += 2 * Scorer.TIE_MARGIN * Math.abs(weighted.weight());
            }
        }
        int tied = 0;
        int notBehind = 0;
        for (double total : totals) {
            if (Math.abs(total - totals[picked]) <= margin) {
                tied++;
                notBehind += total >= totals[picked] ? 1 : 0;
            }
        }
        if (tied < 2) {
            return null;
        }
        String pickerRule = invoker.ask(picker, () -> picker.plugin().tieBreak(candidates, totals, picked), () -> "");
        return pickerRule.isEmpty() && notBehind == 1
                ? new Explanation.Tie(tied, scorerName, scorerRule)
                : new Explanation.Tie(tied, picker.name(), pickerRule);
    }
}
