package io.epp.server.request;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.rules.ModelRules;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.sharing.StoredResponses;
import io.epp.server.body.request.BodyParser;
import io.epp.server.decisions.DecisionLog;
import io.epp.server.metrics.Metrics;
import io.epp.server.models.ModelCatalog;
import io.epp.server.tls.EngineAccess;
import io.epp.server.usage.UsageReporter;
import java.util.Random;
import java.util.function.Supplier;

/** The request path of one pool, without its threads and inputs. */
public final class TestServices {
    private TestServices() {}

    public static Entrance of(
            Scheduler scheduler, Datastore datastore, Supplier<ModelRules> rules, Metrics metrics, Clock clock) {
        var parser = new BodyParser(10);
        var limits = new BodyLimits(BodyLimits.Settings.DEFAULTS, clock);
        var pool = new PoolServices(
                scheduler,
                new Interpreter(
                        new Interpreter.Settings(parser, false, false),
                        datastore,
                        scheduler::policy,
                        rules,
                        () -> ModelCatalog.EMPTY,
                        new StoredResponses(0),
                        new Random(1)),
                new Admission(scheduler, datastore, clock, delay -> {}, 1),
                () -> null,
                metrics.requests(),
                new DecisionLog(datastore, clock, null, DecisionLog.USUAL_SIZE),
                null,
                new UsageReporter("pool", false, scheduler::policy),
                new Crowding(limits.memory()).newShare(),
                new PoolServices.Lessons() {},
                () -> new EngineAccess(null, ""));
        return new Entrance(() -> pool, limits, parser, clock);
    }
}
