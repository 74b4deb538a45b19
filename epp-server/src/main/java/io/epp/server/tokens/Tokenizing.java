package io.epp.server.tokens;

import com.google.protobuf.ByteString;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Tally;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Prompt.Sequence;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.TokenKeys;
import io.epp.scheduling.plugins.TokenProducer;
import io.epp.server.body.Api;
import io.epp.server.body.ParsedBody;
import io.epp.server.tokens.TokenMemory.Recall;
import io.epp.server.tokens.TokenizerClient.Target;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Gives a prompt its token keys. A follow-up turn gets those remembered from the turn before, and its own are learned
 * while it is served. Only unseen text waits for a tokenizer, and only briefly. Any thread may call.
 */
public final class Tokenizing {
    /** Where one request's tokens came from, or why it has none of its own. */
    public enum Outcome {
        GIVEN,
        REMEMBERED,
        WAITED,
        LATE,
        BUSY,
        UNAVAILABLE,
        UNSUPPORTED
    }

    /** How a call to a tokenizer ended. */
    public enum Call {
        OK,
        REFUSED,
        FAILED
    }

    /** After this many waits in a row that were in vain, nobody waits until a call is quick again. */
    private static final int MAX_LATE_WAITS = 3;

    /** A call keeps its body alive after the request has let go of it. */
    private static final int MAX_BODY_BYTES_IN_CALLS = 64 << 20;

    private final TokenProducer settings;
    private final BooleanSupplier eventsArrive;
    private final boolean hasPeers;
    private final TokenMemory memory;
    private final TokenizerClient client;
    private final Semaphore freeCalls;
    private final Semaphore freeBodyBytes = new Semaphore(MAX_BODY_BYTES_IN_CALLS);
    private final AtomicInteger lateInARow = new AtomicInteger();
    private final Tally<Outcome> outcomes = new Tally<>(Outcome.class);
    private final Tally<Call> calls = new Tally<>(Call.class);

    /**
     * @param eventsArrive without events tokens are of no use, so none are asked for
     * @param hasPeers other replicas may have placed the turns that this one has not seen, so those are worth a wait too
     */
    public Tokenizing(
            TokenProducer settings,
            LongSupplier memoryBytes,
            BooleanSupplier eventsArrive,
            boolean hasPeers,
            Datastore datastore,
            Clock clock) {
        this.settings = settings;
        this.eventsArrive = eventsArrive;
        this.hasPeers = hasPeers;
        memory = new TokenMemory(memoryBytes, clock);
        client = new TokenizerClient(settings, datastore, clock, calls);
        freeCalls = new Semaphore(settings.maxConcurrency());
    }

    /** The request with whatever keys can be had in time. Mostly complete on return, and never exceptionally. */
    public CompletableFuture<Request> tokenize(Request request, Api api, ParsedBody body) {
        Prompt prompt = request.prompt();
        if (prompt.tokens() < Prompt.MIN_USEFUL_TOKENS || !eventsArrive.getAsBoolean()) {
            return CompletableFuture.completedFuture(request);
        }
        if (prompt.tokenKeys() != null) {
            return atOnce(Outcome.GIVEN, request);
        }
        if (!canTokenize(api, prompt)) {
            return atOnce(Outcome.UNSUPPORTED, request);
        }
        Recall recall = memory.recall(prompt.sequences().get(0), request.cacheScope());
        Request remembered = recall == null ? request : request.withPrompt(prompt.withTokenKeys(recall.keys()));
        boolean isKnown = recall != null && prompt.tokens() - recall.keys().covered() < Prompt.MIN_USEFUL_TOKENS;
        if (recall != null && isKnown && !recall.isDue()) {
            return atOnce(Outcome.REMEMBERED, remembered);
        }
        boolean isFollowUp = isKnown || (recall != null && recall.continues() && !hasPeers);
        ByteString bytes = bodyFor(request, body);
        if (!reserve(bytes.size())) {
            return atOnce(isFollowUp ? Outcome.REMEMBERED : Outcome.BUSY, remembered);
        }
        Target target = client.nextTarget(api);
        if (target == null) {
            release(bytes.size());
            return atOnce(isFollowUp ? Outcome.REMEMBERED : Outcome.UNAVAILABLE, remembered);
        }
        boolean isProbe = target.breaker().isOpen();
        boolean isSlow = lateInARow.get() >= MAX_LATE_WAITS;
        CompletableFuture<Optional<long[]>> inTime = learn(request, target, bytes);
        if (isFollowUp || isProbe || isSlow || settings.maxWait().isZero()) {
            return atOnce(isFollowUp ? Outcome.REMEMBERED : isProbe ? Outcome.UNAVAILABLE : Outcome.LATE, remembered);
        }
        return inTime.thenApply(answer -> {
            long[] keys = answer.orElse(new long[0]);
            outcomes.add(answer.isEmpty() ? Outcome.LATE : keys.length == 0 ? Outcome.UNAVAILABLE : Outcome.WAITED);
            return keys.length == 0
                    ? remembered
                    : request.withPrompt(prompt.withTokenKeys(new TokenKeys(keys, prompt.tokens())));
        });
    }

    public boolean usesRenderService() {
        return settings.renderService() != null;
    }

    /** Tries the render service or else that engine once, apart from all counts, and gives what is wrong with it. */
    public CompletableFuture<Optional<String>> probe(Endpoint engine) {
        return client.probe(client.urlOf(engine));
    }

    /** Whether real calls fail, to the render service or else to that engine. */
    public boolean keepsFailing(Endpoint engine) {
        return client.keepsFailing(engine);
    }

    /** The last answer, if the latest calls were all refused; else null. */
    public @Nullable String keepsRefusing() {
        return client.keepsRefusing();
    }

    public Tally<Outcome> outcomes() {
        return outcomes;
    }

    public Tally<Call> calls() {
        return calls;
    }

    public long openBreakers() {
        return client.openBreakers();
    }

    public long memoryBytes() {
        return memory.bytes();
    }

    /** Only a render service names the media, without which two images would pass for one. */
    private boolean canTokenize(Api api, Prompt prompt) {
        return (api == Api.CHAT_COMPLETIONS || api == Api.COMPLETIONS)
                && prompt.sequences().size() == 1
                && (!prompt.hasMedia() || settings.renderService() != null);
    }

    /** An engine that is asked about an adapter may refuse, or load it. */
    private ByteString bodyFor(Request request, ParsedBody body) {
        if (settings.renderService() == null) {
            return body.withoutModel();
        }
        String model = settings.modelName();
        return body.namesModel() ? body.withModel(model != null ? model : request.model()) : body.bytes();
    }

    /** Completes with the call's result, or empty once the wait is over; the call is learned from either way. */
    private CompletableFuture<Optional<long[]>> learn(Request request, Target target, ByteString bytes) {
        Sequence text = request.prompt().sequences().get(0);
        long scope = request.cacheScope();
        int size = bytes.size();
        return client.call(target, bytes, request.prompt().hasMedia())
                .thenApply(keys -> {
                    if (keys.length > 0) {
                        memory.learn(text, scope, keys);
                    }
                    release(size);
                    return Optional.of(keys);
                })
                .copy()
                .completeOnTimeout(Optional.empty(), settings.maxWait().toNanos(), TimeUnit.NANOSECONDS)
                .thenApply(answer -> {
                    lateInARow.updateAndGet(late -> answer.isEmpty() ? Math.min(late + 1, MAX_LATE_WAITS) : 0);
                    return answer;
                });
    }

    private boolean reserve(int bytes) {
        if (!freeCalls.tryAcquire()) {
            return false;
        }
        if (!freeBodyBytes.tryAcquire(bytes)) {
            freeCalls.release();
            return false;
        }
        return true;
    }

    private void release(int bytes) {
        freeBodyBytes.release(bytes);
        freeCalls.release();
    }

    private CompletableFuture<Request> atOnce(Outcome outcome, Request request) {
        outcomes.add(outcome);
        return CompletableFuture.completedFuture(request);
    }
}
