package io.epp.sim.replay;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.EngineMetrics;
import io.epp.datastore.scrape.ScrapeSettings;
import io.epp.datastore.yaml.InvalidDocumentException;
import io.epp.kvevents.EventSink;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.TokenChain;
import io.epp.scheduling.Named;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.Policy;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.Scheduler.Lease;
import io.epp.scheduling.Telemetry;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.TokenKeys;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.scheduling.plugins.PrecisePrefixCacheProducer;
import io.epp.sim.engine.Engine;
import io.epp.sim.engine.EnginePrompt;
import io.epp.sim.engine.EngineStats;
import io.epp.sim.engine.Job;
import io.epp.sim.workload.Text;
import io.epp.sim.workload.WorkloadRequest;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * One run of one policy at one rate. Engines affect each other only through the scheduler, and it acts only when a
 * request arrives, so there is no event queue: at each arrival every engine catches up on its own.
 */
final class Replay {
    private static final long SCRAPE_NANOS = ScrapeSettings.DEFAULTS.interval().toNanos();
    private static final long FRESH_NANOS = ScrapeSettings.DEFAULTS.staleAfter().toNanos();

    record WordlessPrompt(Prompt.Sequence blocks, Text text) implements EnginePrompt {
        @Override
        public int[] tokenIds(int from, int to) {
            return text.tokenIds(from, to);
        }
    }

    private final Scenario scenario;
    private final Datastore datastore = new Datastore();
    private final List<VirtualEngine> engines;
    private final List<EventSink> subscribers;
    private final Scheduler scheduler;
    private final Tally tally;
    private long now;
    private long lastScrape = -1;

    private Replay(Scenario scenario, Contender contender) {
        this.scenario = scenario;
        datastore.replace(
                IntStream.range(0, scenario.engines).mapToObj(Replay::spec).toList(), "replay");
        Policy policy = load(contender);
        subscribers = policy.ofKind(PrecisePrefixCacheProducer.class).stream()
                .<EventSink>map(Named::plugin)
                .toList();
        var random = new SplittableRandom(scenario.seed);
        engines = datastore.snapshot().endpoints().stream()
                .sorted(Comparator.comparingInt(Endpoint::slot))
                .map(endpoint -> new VirtualEngine(new Engine(scenario.model, random.split(), publisherOf(endpoint))))
                .toList();
        scheduler = new Scheduler(policy, datastore, () -> now, random, Telemetry.NONE);
        tally = new Tally(scenario);
    }

    /** The rate is in requests a second for each engine. */
    static Measures measure(Scenario scenario, Contender contender, double rate) {
        return new Replay(scenario, contender).run(rate, false).measures(rate);
    }

    static boolean meetsSlo(Scenario scenario, Contender contender, double rate) {
        return new Replay(scenario, contender).run(rate, true).canMeetSlo();
    }

    private static EndpointSpec spec(int engine) {
        return new EndpointSpec("replay", "engine-" + engine, new Address("127.0.0.1", engine + 1), Map.of());
    }

    private Policy load(Contender contender) {
        try {
            return new ConfigLoader(
                            Long.MAX_VALUE,
                            Baselines.types(endpoint -> engineOf(endpoint).engine()))
                    .load(contender.name(), contender.config())
                    .policy();
        } catch (InvalidDocumentException e) {
            throw new IllegalArgumentException(e.getMessage(), e);
        }
    }

    /** Events arrive with no delay or loss. A policy that takes none is spared the making of them. */
    private @Nullable Consumer<List<KvEvent>> publisherOf(Endpoint endpoint) {
        return subscribers.isEmpty() ? null : events -> subscribers.forEach(sink -> sink.apply(endpoint, "", events));
    }

    /** The keys are made afresh in each run, since those of a whole trace would take hundreds of megabytes. */
    private Request withTokensIfWanted(Request request, Text text) {
        if (subscribers.isEmpty()) {
            return request;
        }
        long[] keys = TokenChain.keysOf(text.tokenIds(0, request.prompt().tokens()));
        return request.withPrompt(request.prompt().withTokenKeys(TokenKeys.exact(keys)));
    }

    /** A new datastore hands out slots in order. */
    private VirtualEngine engineOf(Endpoint endpoint) {
        return engines.get(endpoint.slot());
    }

    private Tally run(double rate, boolean stopOnceMissed) {
        List<WorkloadRequest> arrivals = scenario.workload.at(rate * scenario.engines);
        for (int i = 0; i < arrivals.size(); i++) {
            advanceTo(arrivals.get(i).arrivalNanos());
            if (stopOnceMissed && !tally.canMeetSlo()) {
                return tally;
            }
            send(i, arrivals.get(i).prompt(), arrivals.get(i).outputTokens());
        }
        engines.forEach(engine -> engine.runUntil(Long.MAX_VALUE));
        return tally;
    }

    /** Of the scrapes since the last arrival, only the latest can matter. */
    private void advanceTo(long time) {
        long scrape = time - time % SCRAPE_NANOS;
        for (Endpoint endpoint : datastore.snapshot().endpoints()) {
            VirtualEngine engine = engineOf(endpoint);
            if (scrape > lastScrape) {
                engine.runUntil(scrape);
                EngineStats stats = engine.engine().stats();
                var metrics = new EngineMetrics(
                        stats.waiting(),
                        stats.running(),
                        stats.kvUsage(),
                        Prompt.BLOCK_TOKENS,
                        scenario.model.kvTokens(),
                        null);
                datastore.report(endpoint, metrics, scrape, scrape + FRESH_NANOS);
            }
            engine.runUntil(time);
        }
        lastScrape = scrape;
        now = time;
    }

    private void send(int index, Text text, int outputTokens) {
        Request request = withTokensIfWanted(scenario.requests.get(index), text);
        Lease lease;
        try {
            lease = scheduler.schedule(request, null);
        } catch (NoEndpointException | Refusal e) {
            throw new IllegalArgumentException("the policy refused a request: " + e.getMessage(), e);
        }
        Endpoint endpoint = lease.picks().get(0);
        VirtualEngine engine = engineOf(endpoint);
        long sentAt = now;
        var prompt = new WordlessPrompt(request.prompt().sequences().get(0), text);
        engine.engine().submit(prompt, 0, outputTokens, new Job.Listener() {
            private int cached;
            private long firstTokenAt;

            @Override
            public void onAdmitted(int cachedTokens) {
                cached = cachedTokens;
            }

            @Override
            public void onFirstToken() {
                firstTokenAt = engine.now();
                if (request.streaming()) {
                    lease.onFirstChunk();
                }
            }

            @Override
            public void onFinished() {
                lease.close();
                double tpot =
                        outputTokens > 1 ? (double) (engine.now() - firstTokenAt) / (outputTokens - 1) : Double.NaN;
                tally.add(
                        index,
                        endpoint.slot(),
                        firstTokenAt - sentAt,
                        tpot,
                        request.prompt().tokens(),
                        cached);
            }
        });
    }
}
