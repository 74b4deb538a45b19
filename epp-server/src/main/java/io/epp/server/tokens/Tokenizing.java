package io.epp.server.tokens;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.support.ByteQuota;
import io.epp.datastore.support.Tally;
import io.epp.datastore.support.Throttle;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Prompt.Sequence;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.TokenKeys;
import io.epp.scheduling.plugins.prefix.PrecisePrefixCacheProducer;
import io.epp.scheduling.plugins.prefix.TokenProducer;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.ParsedBody;
import io.epp.server.body.request.Rendering;
import io.epp.server.models.ModelCatalog;
import io.epp.server.support.Reservation;
import io.epp.server.tls.ClientTls;
import io.epp.server.tls.EngineAccess;
import io.epp.server.tokens.CountAudit.Trust;
import io.epp.server.tokens.TokenMemory.Recall;
import io.epp.server.tokens.Tokenizers.Target;
import io.epp.server.tokens.Tokens.Fidelity;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gives a prompt its token keys. Unseen text and short follow-up turns wait briefly for a tokenizer. A long follow-up
 * gets the keys remembered from the turn before, and its own are learned while it is served. Any thread may call.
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
        UNSUPPORTED,
        MISMATCHED
    }

    /** How a call to a tokenizer ended. */
    public enum Call {
        OK,
        REFUSED,
        FAILED,
        /** There was no memory for its reply. */
        DROPPED
    }

    private static final Logger LOG = LoggerFactory.getLogger(Tokenizing.class);

    /** After this many waits in a row that were in vain, nobody waits until a call is quick again. */
    private static final int MAX_LATE_WAITS = 3;

    /** The reply that a call makes room for before it starts, in bodies. A token is about 4 bytes of text and 7 of JSON. */
    private static final int EXPECTED_REPLY = 2;

    /** The engine also holds the last answer, which only a tokenizer can match. In a longer prompt it hardly counts. */
    private static final int MAX_AWAITED_FOLLOW_UP_TOKENS = 8192;

    /** Where the pool's tokenizers are, and how to ask them. */
    public record Engines(
            Datastore datastore, Supplier<ModelCatalog> models, Supplier<EngineAccess> access, ByteQuota callBytes) {}

    private final PrecisePrefixCacheProducer producer;
    private final Datastore datastore;
    private final TokenProducer settings;
    private final Supplier<ModelCatalog> models;
    private final Tokenizers tokenizers;
    private final CountAudit audit;
    private final BooleanSupplier eventsArrive;
    private final boolean hasPeers;
    private final TokenMemory memory;
    private final TokenizerClient client;
    private final Semaphore freeCalls;
    /** A call keeps its body alive after the request has let go of it, so bodies count here too. */
    private final ByteQuota callBytes;

    private final Throttle warnings;
    private final AtomicInteger lateInARow = new AtomicInteger();
    private final Tally<Outcome> outcomes = new Tally<>(Outcome.class);
    private final Tally<Call> calls = new Tally<>(Call.class);

    /**
     * @param eventsArrive without events tokens are of no use, so none are asked for
     * @param hasPeers other replicas may have placed the turns that this one has not seen, so those are worth a wait too
     */
    public Tokenizing(
            PrecisePrefixCacheProducer producer,
            @Nullable ClientTls serviceTls,
            BooleanSupplier eventsArrive,
            boolean hasPeers,
            Engines engines,
            Clock clock) {
        this.producer = producer;
        settings = producer.tokens();
        datastore = engines.datastore();
        callBytes = engines.callBytes();
        this.eventsArrive = eventsArrive;
        this.hasPeers = hasPeers;
        memory = new TokenMemory(producer::tokenMemoryBytes, clock);
        models = engines.models();
        audit = new CountAudit(clock);
        warnings = new Throttle(clock, Duration.ofMinutes(10));
        tokenizers = new Tokenizers(settings.renderService(), serviceTls, engines, clock);
        client =
                new TokenizerClient(settings, tokenizers, engines.access().get().authorization(), clock, calls);
        freeCalls = new Semaphore(settings.maxConcurrency());
    }

    /**
     * The request with whatever keys can be had in time. Mostly complete on return, and never exceptionally.
     *
     * @param reportedTokens completes with the prompt's length by the engine's own count, if the response gives that
     */
    public CompletableFuture<Request> tokenize(
            Request request, Api api, ParsedBody body, CompletableFuture<Long> reportedTokens) {
        Prompt prompt = request.prompt();
        if (prompt.tokens() < Prompt.MIN_USEFUL_TOKENS || !eventsArrive.getAsBoolean()) {
            return CompletableFuture.completedFuture(request);
        }
        if (prompt.tokenKeys() != null) {
            return atOnce(Outcome.GIVEN, request);
        }
        var rendering = new Rendering(api, body);
        // Only a render service names the media, without which two images would pass for one.
        if (!rendering.isPossible() || prompt.sequences().size() != 1 || (prompt.hasMedia() && !usesRenderService())) {
            return atOnce(Outcome.UNSUPPORTED, request);
        }
        return new Lookup(request, rendering, body.bytes().size(), reportedTokens).run();
    }

    public boolean usesRenderService() {
        return settings.renderService() != null;
    }

    /** Tries the render service or else that engine once, apart from all counts, and gives what is wrong with it. */
    public CompletableFuture<Optional<String>> probe(Endpoint engine) {
        return client.probe(tokenizers.of(engine));
    }

    /** Whether real calls fail, to the render service or else to that engine. */
    public boolean keepsFailing(Endpoint engine) {
        return tokenizers.of(engine).breaker.isOpen();
    }

    /** The last answer, if the latest calls were all refused; else null. */
    public @Nullable String keepsRefusing() {
        return client.keepsRefusing();
    }

    /** For each API that lately had no tokens for want of a render route, what that route answered. */
    public List<String> missingRoutes() {
        return client.missingRoutes();
    }

    public CountAudit audit() {
        return audit;
    }

    public Tally<Outcome> outcomes() {
        return outcomes;
    }

    public Tally<Call> calls() {
        return calls;
    }

    public long openBreakers() {
        return tokenizers.openBreakers();
    }

    /** Forgets the tokens that a limit which has fallen no longer has room for. */
    public void trim() {
        memory.trim();
    }

    public long memoryBytes() {
        return memory.bytes();
    }

    /** The search for one request's keys. It holds the body, so nothing that outlasts the call may refer to it. */
    private final class Lookup {
        private final Request request;
        private final Sequence text;
        private final Rendering rendering;
        private final int bodyBytes;
        private final CompletableFuture<Long> reportedTokens;
        private final ModelCatalog catalog = models.get();
        private final @Nullable String base;
        private final String kind;
        private final Trust trust;
        private final long scope;

        Lookup(Request request, Rendering rendering, int bodyBytes, CompletableFuture<Long> reportedTokens) {
            this.request = request;
            this.rendering = rendering;
            this.bodyBytes = bodyBytes;
            this.reportedTokens = reportedTokens;
            text = request.prompt().sequences().get(0);
            base = catalog.baseOf(request.handling().model());
            kind = base == null ? rendering.kind() : rendering.kind() + " for " + base;
            trust = audit.trustIn(kind);
            scope = request.cacheScope() ^ (rendering.settingsHash() + audit.epochOf(kind));
        }

        CompletableFuture<Request> run() {
            if (trust == Trust.REFUTED) {
                if (audit.takesRetest(kind)) {
                    var unused = ask(request, Duration.ZERO);
                }
                return atOnce(Outcome.MISMATCHED, request);
            }
            Recall recall = memory.recall(text, scope);
            Request remembered = recall == null ? request : with(recall.keys(), recall.fidelity());
            boolean isKnown = recall != null && text.tokens() - recall.keys().covered() < Prompt.MIN_USEFUL_TOKENS;
            boolean isShortTurn = recall != null
                    && recall.grows()
                    && text.tokens() <= MAX_AWAITED_FOLLOW_UP_TOKENS
                    && !settings.followUpWait().isZero();
            if (recall != null && isKnown && !recall.isDue() && !isShortTurn) {
                return atOnce(Outcome.REMEMBERED, remembered);
            }
            boolean isFollowUp = isKnown || (recall != null && recall.continues() && !hasPeers);
            Duration wait = !isFollowUp ? settings.maxWait() : isShortTurn ? settings.followUpWait() : Duration.ZERO;
            return ask(remembered, wait).thenApply(found -> {
                outcomes.add(isFollowUp ? Outcome.REMEMBERED : found.outcome());
                return found.request();
            });
        }

        /** Calls a tokenizer, whose answer is learned from even if it comes after the wait. */
        private CompletableFuture<Found> ask(Request otherwise, Duration wait) {
            Reservation room = reserve(bodyBytes);
            if (room == null) {
                return CompletableFuture.completedFuture(new Found(Outcome.BUSY, otherwise));
            }
            Target target =
                    tokenizers.next(rendering, engine -> base == null || !catalog.lacks(engine.address(), base));
            if (target == null) {
                release(room);
                return CompletableFuture.completedFuture(new Found(Outcome.UNAVAILABLE, otherwise));
            }
            boolean isProbe = target.tokenizer().breaker.isOpen();
            boolean isSlow = lateInARow.get() >= MAX_LATE_WAITS;
            var late = new Found(Outcome.LATE, otherwise);
            CompletableFuture<Found> answered = client.call(target, question(room))
                    .thenApply(answer -> {
                        release(room);
                        return answer.map(this::learn).orElseGet(() -> new Found(Outcome.UNAVAILABLE, otherwise));
                    });
            Duration patience = wait.isZero() ? settings.maxWait() : wait;
            CompletableFuture<Found> inTime = answered.copy()
                    .completeOnTimeout(late, patience.toNanos(), TimeUnit.NANOSECONDS)
                    .thenApply(found -> {
                        lateInARow.updateAndGet(
                                before -> found.outcome() == Outcome.LATE ? Math.min(before + 1, MAX_LATE_WAITS) : 0);
                        return found;
                    });
            if (isProbe) {
                return CompletableFuture.completedFuture(new Found(Outcome.UNAVAILABLE, otherwise));
            }
            return isSlow || wait.isZero() ? CompletableFuture.completedFuture(late) : inTime;
        }

        /** The pool's engines are asked about the base model, and a render service about the one that it knows. */
        private TokenizerClient.Question question(Reservation room) {
            String model =
                    usesRenderService() ? Objects.requireNonNullElse(settings.modelName(), request.model()) : base;
            return new TokenizerClient.Question(
                    rendering,
                    model,
                    request.header("authorization"),
                    request.prompt().hasMedia(),
                    room);
        }

        private Found learn(Tokens tokens) {
            if (tokens.keys().length > 0 && trust != Trust.REFUTED) {
                memory.learn(text, scope, tokens.keys(), tokens.fidelity());
            }
            compareLater(kind, tokens.url(), tokens.count(), reportedTokens);
            return new Found(Outcome.WAITED, with(new TokenKeys(tokens.keys(), text.tokens()), tokens.fidelity()));
        }

        private boolean isConfirmedByEvents(TokenKeys keys) {
            boolean isConfirmed = producer.confirms(request, keys, datastore.snapshot());
            if (isConfirmed) {
                audit.confirm(kind);
            }
            return isConfirmed;
        }

        private Request with(TokenKeys keys, Fidelity fidelity) {
            boolean isProven = switch (fidelity) {
                case RENDERED -> trust == Trust.AGREED || trust == Trust.UNTESTED;
                case TOKENIZED -> trust == Trust.AGREED || (trust == Trust.UNTESTED && isConfirmedByEvents(keys));
                case PARTIAL -> false;
            };
            return request.withPrompt(
                    request.prompt().withTokenKeys(new TokenKeys(keys.keys(), keys.covered(), isProven)));
        }
    }

    private record Found(Outcome outcome, Request request) {}

    private void compareLater(String kind, String url, int tokenized, CompletableFuture<Long> reportedTokens) {
        var unused = reportedTokens.thenAccept(reported -> audit.compare(kind, url, tokenized, reported));
    }

    /** Takes a place among the calls, and the memory for one. Null if either is lacking. */
    private @Nullable Reservation reserve(int bodyBytes) {
        if (!freeCalls.tryAcquire()) {
            return null;
        }
        var room = new Reservation(callBytes);
        if (room.tryReserve((1L + EXPECTED_REPLY) * bodyBytes) && room.tryUse(bodyBytes)) {
            return room;
        }
        release(room);
        if (warnings.allows("memory")) {
            LOG.warn(
                    "a body of {} bytes and its tokens do not fit in the {} bytes that calls to tokenizers share, so that prompt is matched approximately",
                    bodyBytes,
                    callBytes.limit());
        }
        return null;
    }

    private void release(Reservation room) {
        room.close();
        freeCalls.release();
    }

    private CompletableFuture<Request> atOnce(Outcome outcome, Request request) {
        outcomes.add(outcome);
        return CompletableFuture.completedFuture(request);
    }
}
