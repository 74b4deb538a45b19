package io.epp.scheduling;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.Health;
import io.epp.scheduling.api.AnswerProgress;
import io.epp.scheduling.api.HeaderWriter;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.scheduling.api.Stage;
import io.epp.scheduling.api.Trait;
import io.epp.scheduling.health.Attempt;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * One request's claim on one incarnation of an endpoint, and on those of its earlier stages until the first output. Only the response
 * and closing end them; no timer does.
 */
public final class Lease implements AutoCloseable {
    private final Scheduler scheduler;
    private final Datastore datastore;
    private final Clock clock;
    private final Plugins plugins;
    private final RequestCycle cycle;
    private final Placement placement;
    private final @Nullable SplitObstacle skippedSplit;
    private final Attempt attempt;
    private final List<Endpoint> standIns;

    /** The endpoints whose credit for the prompt is settled, by their output or by its withdrawal. */
    private List<Endpoint> settled = List.of();

    private Endpoint holder;
    private List<Stage> running;
    private long pickNanos;
    private int predictedTokens;
    private @Nullable Prediction prediction;
    private boolean closed;

    Lease(
            Scheduler scheduler,
            Plugins plugins,
            RequestCycle cycle,
            Placement placement,
            @Nullable SplitObstacle skippedSplit,
            List<Endpoint> standIns) {
        this.skippedSplit = skippedSplit;
        this.standIns = standIns;
        this.scheduler = scheduler;
        datastore = scheduler.datastore;
        clock = scheduler.clock;
        this.plugins = plugins;
        this.cycle = cycle;
        this.placement = placement;
        holder = placement.destinations().get(0);
        running = placement.stages();
        attempt = new Attempt(scheduler.health(), cycle, holder);
    }

    /** The destination, then any fallbacks. */
    public List<Endpoint> picks() {
        return placement.destinations();
    }

    /** The next best endpoints for the last stage, at other addresses, for a gateway that retries. */
    public List<Endpoint> standIns() {
        return standIns;
    }

    public Request request() {
        return cycle.request();
    }

    /** Lets go of the hashes that no plugin will read again, and gives the request as it is kept. It cannot be rescheduled afterwards. */
    public Request trim() {
        if (!plugins.policy().traits().contains(Trait.READS_WHOLE_PROMPT_LATER)) {
            cycle.trim();
        }
        return request();
    }

    /** An estimate of what grows with the prompt, and with the pool: each prefix producer keeps a number for each endpoint. */
    public long heapBytes() {
        return request().prompt().heapBytes()
                + (long) Integer.BYTES
                        * cycle.pool().slots()
                        * plugins.prefixProducers().size();
    }

    /** How much of the prompt was believed cached where it is prefilled; 0 if that rank is a guess. */
    public int predictedTokens() {
        return isRankGuessed() ? 0 : predictedTokens;
    }

    /** Null if no plugin predicts. */
    public @Nullable Prediction prediction() {
        return prediction;
    }

    /** How long the request waited in flow control and at gates. */
    public double waitedSeconds() {
        return cycle.waited().seconds();
    }

    String tenant() {
        return cycle.tenant();
    }

    /** The endpoint that really serves the request. */
    public Endpoint holder() {
        return holder;
    }

    /** The engine has answered 404. Says whether that was for an adapter which another engine has. */
    public boolean onNotFound() {
        synchronized (scheduler.lock()) {
            return scheduler.constraints().onNotFound(request(), holder, clock.nanos());
        }
    }

    /** Shows plugins how far the answer has come. */
    public void follow(AnswerProgress answer) {
        cycle.follow(answer);
    }

    public Placement placement() {
        return placement;
    }

    /** Why the request runs on decode alone although the policy would have split it; else null. */
    public @Nullable SplitObstacle skippedSplit() {
        return skippedSplit;
    }

    /** Whether the engine chooses the rank that prefills, so that the pick's rank is only a guess. */
    public boolean isRankGuessed() {
        Endpoint prefiller = Objects.requireNonNullElse(placement.prefill(), picks().get(0));
        return request().handling().ignoresRank() && prefiller.spec().engineRank() != EndpointSpec.WHOLE_PORT;
    }

    /** How long the scheduler took over the pick. */
    public long pickNanos() {
        return pickNanos;
    }

    long pickedAt() {
        return cycle.now();
    }

    /** Every stage, the last on the endpoint that really serves the request. */
    List<Stage> targets() {
        var decode = new Stage(Stage.DECODE, holder);
        return placement.stages().isEmpty()
                ? List.of(decode)
                : Stream.concat(placement.stages().stream(), Stream.of(decode)).toList();
    }

    void finish(RequestSummary summary) {
        plugins.report(summary, cycle, scheduler.lock());
        close();
    }

    /** The profile handler that placed it. */
    public Named<?> handler() {
        return plugins.policy().handler();
    }

    /** What the plugins add to the request. */
    public Map<String, String> requestHeaders() {
        return written((writer, headers) -> writer.onRequest(cycle, headers));
    }

    /** What they add to the response, given the address that the gateway says has served it. */
    public Map<String, String> responseHeaders(@Nullable String reported) {
        return written((writer, headers) -> writer.onResponse(cycle, holder, reported, headers));
    }

    private Map<String, String> written(BiConsumer<HeaderWriter, Map<String, String>> write) {
        if (plugins.headerWriters().isEmpty()) {
            return Map.of();
        }
        Map<String, String> headers = new HashMap<>();
        synchronized (scheduler.lock()) {
            plugins.headerWriters()
                    .forEach(writer -> plugins.invoker().run(writer, () -> write.accept(writer.plugin(), headers)));
        }
        return headers;
    }

    /** Moves the count to the endpoint that really serves the request, if that is one of the cycle's pool. */
    public void servedBy(Predicate<Endpoint> isServing) {
        synchronized (scheduler.lock()) {
            if (closed || isServing.test(holder)) {
                return;
            }
            cycle.pool().endpoints().stream().filter(isServing).findFirst().ifPresent(serving -> {
                withdraw(holder);
                release(holder);
                attempt.moveTo(serving);
                holder = serving;
                claim(holder);
            });
        }
    }

    /** The engines have the whole request. Calling it again does nothing. */
    public void onSent() {
        whileOpen(attempt::onSent);
    }

    /** The listener hears of an endpoint that keeps this request waiting and has stalled. It must not block. */
    public void whenStuck(Consumer<Endpoint> listener) {
        whileOpen(() -> attempt.whenStuck(listener));
    }

    /** Whether the request is split, and nothing has told how its prefill leg went. */
    public boolean hidesPrefill() {
        return attempt.hidesPrefill();
    }

    /** The front has sent the prefill leg itself. */
    public void onPrefillBegun() {
        whileOpen(attempt::onPrefillBegun);
    }

    /** Judges the prefill endpoint. Null stands for a failure that shows nothing of its engine. */
    public void onPrefillEnded(Health.@Nullable Outcome outcome) {
        Endpoint prefill = placement.prefill();
        if (prefill != null) {
            whileOpen(() -> {
                attempt.onPrefillEnded(outcome);
                if (outcome == Health.Outcome.ANSWERED) {
                    settle(prefill);
                } else {
                    withdraw(prefill);
                    endEarlierStages();
                }
            });
        }
    }

    /** The encoder at that address has failed the request. */
    public void onEncoderFailed(Address encoder, Health.Outcome outcome) {
        whileOpen(() -> attempt.onEncoded(encoder, outcome));
    }

    /** The prefill leg ran under an earlier lease, which has judged it. */
    void onPrefillKept() {
        attempt.onPrefillEnded(null);
        running.forEach(stage -> settle(stage.endpoint()));
    }

    /** Judges the endpoint that answers. Only the first call counts, and null stands for an answer that shows nothing. */
    public void onDecodeEnded(Health.@Nullable Outcome outcome) {
        whileOpen(() -> attempt.onDecodeEnded(outcome));
    }

    /** The request has been refused or has failed, so the endpoints that gave no output lose their credit for the prompt. */
    public void onFailed() {
        whileOpen(() -> targets().forEach(stage -> withdraw(stage.endpoint())));
    }

    /** A chunk of output has come. It takes no lock. */
    public void onToken(long now) {
        attempt.onToken(now);
    }

    private void whileOpen(Runnable step) {
        synchronized (scheduler.lock()) {
            if (!closed) {
                step.run();
            }
        }
    }

    private void withdraw(Endpoint endpoint) {
        if (!settled.contains(endpoint)) {
            settle(endpoint);
            int cachedTokens = plugins.cachedTokens(cycle, endpoint);
            plugins.tell(observer -> observer.onFailed(cycle, endpoint, cachedTokens));
        }
    }

    private void settle(Endpoint endpoint) {
        settled = Stream.concat(settled.stream(), Stream.of(endpoint)).toList();
    }

    /** The first output has come, so the prompt has been prefilled. Call at most once. */
    public void onFirstChunk() {
        whileOpen(() -> {
            if (attempt.hidesPrefill()) {
                onPrefillEnded(attempt.presumedPrefill());
            }
            attempt.onFirstOutput();
            running.forEach(stage -> plugins.tell(observer -> observer.onFirstChunk(cycle, stage.endpoint())));
            endEarlierStages();
            plugins.tell(observer -> observer.onFirstChunk(cycle, holder));
            datastore.announceLoadChange();
        });
    }

    /** Closing again does nothing. */
    @Override
    public void close() {
        synchronized (scheduler.lock()) {
            if (!closed) {
                closed = true;
                attempt.close();
                endEarlierStages();
                release(holder);
            }
        }
    }

    void start() {
        prediction = plugins.predict(cycle, Objects.requireNonNullElse(placement.prefill(), holder), holder, clock);
        claim(holder);
        running.forEach(stage -> claim(stage.endpoint()));
        predictedTokens = plugins.reportPrefixes(cycle, Objects.requireNonNullElse(placement.prefill(), holder));
        pickNanos = clock.nanos() - cycle.now();
    }

    private void endEarlierStages() {
        running.forEach(stage -> release(stage.endpoint()));
        running = List.of();
    }

    private void claim(Endpoint endpoint) {
        plugins.tell(observer -> observer.onPick(cycle, endpoint));
        datastore.requestStarted(endpoint);
        if (request().handling().runsModel()) {
            datastore.notePick(endpoint, cycle.now());
        }
    }

    private void release(Endpoint endpoint) {
        datastore.requestEnded(endpoint);
        plugins.tell(observer -> observer.onEnd(cycle, endpoint));
    }
}
