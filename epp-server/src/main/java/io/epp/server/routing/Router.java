package io.epp.server.routing;

import io.epp.datastore.Clock;
import io.epp.datastore.rules.ModelRules;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.admission.Admission;
import io.epp.server.body.BodyParser;
import io.epp.server.insight.Insight;
import io.epp.server.metrics.RequestMetrics;
import io.epp.server.tokens.Tokenizing;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/**
 * What all requests share. Any thread may begin an exchange.
 *
 * @param tokens gives null unless there is a precise index
 * @param random draws rewrite targets, on many threads
 */
public record Router(
        Scheduler scheduler,
        BodyParser parser,
        Admission admission,
        Supplier<@Nullable Tokenizing> tokens,
        BodyLimits limits,
        Supplier<ModelRules> rules,
        RequestMetrics metrics,
        Insight insight,
        Clock clock,
        RandomGenerator random) {

    public Exchange begin(Headers request) {
        return new Exchange(this, request);
    }
}
