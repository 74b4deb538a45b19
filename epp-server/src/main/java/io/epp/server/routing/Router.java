package io.epp.server.routing;

import io.epp.datastore.Clock;
import io.epp.datastore.rules.ModelRules;
import io.epp.scheduling.Scheduler;
import io.epp.server.body.BodyParser;
import io.epp.server.metrics.RequestMetrics;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;

/**
 * What all requests share. Any thread may begin an exchange.
 *
 * @param random draws rewrite targets, on many threads
 */
public record Router(
        Scheduler scheduler,
        BodyParser parser,
        BodyLimits limits,
        Supplier<ModelRules> rules,
        RequestMetrics metrics,
        Clock clock,
        RandomGenerator random) {

    public Exchange begin(Headers request) {
        return new Exchange(this, request);
    }
}
