package io.epp.server.routing;

import io.epp.datastore.Clock;
import io.epp.scheduling.Scheduler;
import io.epp.server.body.BodyParser;
import io.epp.server.metrics.RequestMetrics;

/** What all requests share. Any thread may begin an exchange. */
public record Router(Scheduler scheduler, BodyParser parser, BodyLimits limits, RequestMetrics metrics, Clock clock) {
    public Exchange begin(Headers request) {
        return new Exchange(this, request);
    }
}
