package io.epp.sim.replay;

import io.epp.datastore.Endpoint;
import io.epp.datastore.scrape.ScrapeSettings;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.kvevents.KvEvent;
import io.epp.kvevents.TokenChain;
import io.epp.scheduling.Lease;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.Policy;
import io.epp.scheduling.Prediction;
import io.epp.scheduling.RequestProgress;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.admission.Overloaded;
import io.epp.scheduling.admission.Ticket;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.RequestSummary.Ending;
import io.epp.scheduling.api.TokenKeys;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.sim.engine.Engine;
import io.epp.sim.engine.EnginePrompt;
import io.epp.sim.workload.Text;
import io.epp.sim.workload.WorkloadRequest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.concurrent.CompletionException;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One run of one policy at one rate. Engines affect each other only through the scheduler, and it acts only when a
 * request arrives, so there is no event queue: at each arrival every engine catches up on its own. While requests wait
 * in the picker, or an answer's end sets off something else, time moves in short steps instead.
 */
final class Replay {
    private static final long QUEUED_STEP_NANOS = Duration.ofMillis(5).toNanos();

    /** A queue without a TTL that has not moved for this long never will. */
    private static final long STUCK_NANOS = Duration.ofHours(1).toNanos();

    record WordlessPrompt(Prompt.Sequence blocks, Text text) implements EnginePrompt {
        @Override
        public int[] tokenIds(int from, int to) {
            return text.tokenIds(from, to);
        }
    }

    private record Due(long time, int request, Runnable action) {}

    private final Scenario scenario;
    private final List<VirtualEngine> engines = new ArrayList<>();
    private final List<VirtualScraper> scrapers = new ArrayList<>();
    private final ReplicaSet pickers;
    private final RunResults results;
    private final boolean seesTargets;

    /** What answers have set off: a session's next turn, or a split request's decode leg. */
    private final Queue<Due> due =
            new PriorityQueue<>(Comparator.comparingLong(Due::time).thenComparingInt(Due::request));

    private final Map<Integer, VirtualAnswer> running = new HashMap<>();
    private List<WorkloadRequest> arrivals = List.of();

    /** The answers whose end will add to {@link #due}. */
    private int awaited;

    private long now;
    private long lastDecisionAt;
    private int undecided;

    /** The first throw from admitting or serving a request, which a future would otherwise swallow. */
    private @Nullable Throwable fault;

    private Replay(Scenario scenario, Contender contender) {
        this.scenario = scenario;
        seesTargets = contender.seesTargets();
        pickers = new ReplicaSet(scenario, () -> load(contender), () -> now);
        var random = new SplittableRandom(scenario.seed);
        Duration given = scenario.replicas.scrapeInterval();
        // The other routers scrape at their own default, which is the shortest of the picker's intervals.
        Duration interval = given.isZero() && contender.baseline() ? ScrapeSettings.DEFAULTS.interval() : given;
        for (int slot = 0; slot < scenario.engines; slot++) {
            engines.add(new VirtualEngine(new Engine(scenario.modelOf(slot), random.split(), publisherOf(slot))));
            scrapers.add(new VirtualScraper(engines.get(slot), slot, scenario.model, pickers.views(), interval));
        }
        results = new RunResults(scenario);
        pickers.start(random, results);
    }

    /** The rate is in requests a second for each engine. */
    static Measures measure(Scenario scenario, Contender contender, double rate) {
        return new Replay(scenario, contender).run(rate, false).measures(rate);
    }

    static boolean meetsSlo(Scenario scenario, Contender contender, double rate) {
        return new Replay(scenario, contender).run(rate, true).canMeetSlo();
    }

    private Policy load(Contender contender) {
        try {
            return new ConfigLoader(
                            Long.MAX_VALUE,
                            Stream.concat(
                                            Stream.of(Baselines.types(endpoint ->
                                                    engineOf(endpoint).engine())),
                                            contender.plugins().stream())
                                    .toArray(PluginType<?>[]::new))
                    .load(contender.name(), contender.config())
                    .policy();
        } catch (InvalidDocumentException e) {
            throw new IllegalArgumentException(e.getMessage(), e);
        }
    }

    /** No event is lost. A policy that takes none is spared the making of them. */
    private @Nullable Consumer<List<KvEvent>> publisherOf(int slot) {
        return pickers.takeEvents()
                ? events -> pickers.publish(slot, events, engines.get(slot).now())
                : null;
    }

    /** The keys are made afresh in each run, since those of a whole trace would take hundreds of megabytes. */
    private Request withTokensIfWanted(Request request, Text text) {
        if (!pickers.takeEvents()) {
            return request;
        }
        long[] keys = TokenChain.keysOf(text.tokenIds(0, request.prompt().tokens()));
        return request.withPrompt(request.prompt().withTokenKeys(TokenKeys.exact(keys)));
    }

    /** A new datastore hands out slots in order. */
    private VirtualEngine engineOf(Endpoint endpoint) {
        return engines.get(endpoint.slot());
    }

    private RunResults run(double rate, boolean stopOnceMissed) {
        arrivals = scenario.workload.at(rate * scenario.engines);
        for (int i = 0; i < arrivals.size(); i++) {
            if (scenario.workload.isLaterTurn(i)) {
                continue;
            }
            moveQueuesUntil(arrivals.get(i).arrivalNanos());
            advanceTo(arrivals.get(i).arrivalNanos());
            if (fault == null && stopOnceMissed && !results.canMeetSlo()) {
                return results;
            }
            results.onArrival(i, now);
            send(i);
        }
        results.onLastArrival(now);
        moveQueuesUntil(Long.MAX_VALUE);
        if (fault != null) {
            throw new IllegalStateException("the replay failed: " + fault.getMessage(), fault);
        }
        if (undecided > 0) {
            throw new IllegalArgumentException(
                    "flow control admits none of " + undecided + " requests to an idle pool, and has no TTL");
        }
        engines.forEach(engine -> engine.runUntil(Long.MAX_VALUE));
        return results;
    }

    private void moveQueuesUntil(long time) {
        while (true) {
            boolean isStepping = awaited > 0 || (undecided > 0 && now - lastDecisionAt < STUCK_NANOS);
            long next = isStepping
                    ? now + QUEUED_STEP_NANOS
                    : due.isEmpty() ? time : due.element().time();
            if (next >= time) {
                return;
            }
            advanceTo(Math.max(now, next));
        }
    }

    private void advanceTo(long time) {
        for (int slot = 0; slot < engines.size(); slot++) {
            scrapers.get(slot).runUntil(time);
            engines.get(slot).runUntil(time);
        }
        now = time;
        pickers.deliverUntil(time);
        pickers.ringAlarmsUntil(time);
        while (!due.isEmpty() && due.element().time() <= time) {
            due.remove().action().run();
        }
    }

    private void send(int index) {
        Request plain = scenario.requests.get(index);
        Request request = withTokensIfWanted(
                seesTargets ? plain.withHeaders(scenario.targetsOf(index).asHeaders()) : plain,
                arrivals.get(index).prompt());
        ReplicaSet.Picker picker = pickers.next();
        var progress = new RequestProgress(picker.scheduler(), Admission.DEFAULT_TENANT, now);
        progress.onRead(request);
        lastDecisionAt = undecided++ == 0 ? now : lastDecisionAt;
        var ticket = new Ticket(
                (long) Prompt.BYTES_PER_TOKEN * request.prompt().tokens(), null, null, new Ticket.Observer() {
                    @Override
                    public void onEvicted() {
                        due.add(new Due(
                                now,
                                index,
                                () -> Optional.ofNullable(running.get(index)).ifPresent(VirtualAnswer::evict)));
                    }
                });
        var unused = picker.admission()
                .submit(ticket, request, arrivals.get(index).tenant())
                .handle((lease, failure) -> {
                    undecided--;
                    lastDecisionAt = now;
                    progress.onTenant(ticket.tenant());
                    if (failure == null) {
                        serve(index, lease, progress, () -> picker.admission().onEnded(ticket));
                    } else if (failure instanceof Overloaded
                            || failure instanceof NoEndpointException
                            || failure instanceof Refusal) {
                        end(index, progress.finish(Ending.REFUSED, null, failure.getMessage(), now), null);
                    } else {
                        throw new CompletionException(failure);
                    }
                    return index;
                })
                .whenComplete((done, thrown) -> fault = fault == null ? thrown : fault);
    }

    /** A split request's decode leg starts at the step after its prefill has ended, which stands for the transfer. */
    private void serve(int index, Lease lease, RequestProgress progress, Runnable onEnded) {
        progress.onPicked(lease);
        pickers.shareNews(now);
        awaited += scenario.workload.isLaterTurn(index + 1) ? 1 : 0;
        var prompt = new WordlessPrompt(
                lease.request().prompt().sequences().get(0), arrivals.get(index).prompt());
        VirtualEngine decoder = engineOf(lease.picks().get(0));
        var answer =
                new VirtualAnswer(decoder, lease, progress, arrivals.get(index).outputTokens(), summary -> {
                    awaited -= scenario.workload.isLaterTurn(index + 1) ? 1 : 0;
                    running.remove(index);
                    onEnded.run();
                    end(index, summary, lease.prediction());
                    pickers.shareNews(summary.endedAt());
                });
        running.put(index, answer);
        Endpoint prefill = lease.placement().prefill();
        if (prefill == null) {
            answer.runWhole(prompt);
            return;
        }
        awaited++;
        answer.prefillOn(engineOf(prefill), prompt, time -> {
            awaited--;
            due.add(new Due(time, index, () -> answer.decodeAfterPrefill(prompt)));
        });
    }

    /** A session goes on after a refusal too, so that refusing cannot lighten the load. */
    private void end(int index, RequestSummary summary, @Nullable Prediction prediction) {
        results.add(index, summary, prediction);
        if (scenario.workload.isLaterTurn(index + 1)) {
            due.add(new Due(
                    summary.endedAt() + scenario.workload.pauses().get(index + 1), index + 1, () -> send(index + 1)));
        }
    }
}
