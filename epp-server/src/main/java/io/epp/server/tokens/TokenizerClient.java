package io.epp.server.tokens;

import com.google.protobuf.ByteString;
import io.epp.datastore.Clock;
import io.epp.datastore.support.ByteQuota;
import io.epp.datastore.support.Tally;
import io.epp.datastore.support.Throttle;
import io.epp.scheduling.plugins.prefix.TokenProducer;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.Rendering;
import io.epp.server.support.Reservation;
import io.epp.server.support.SideCalls;
import io.epp.server.support.SideCalls.Reply;
import io.epp.server.tokens.Tokenizers.Target;
import io.epp.server.tokens.Tokenizers.Tokenizer;
import io.epp.server.tokens.Tokens.Fidelity;
import java.io.IOException;
import java.net.ConnectException;
import java.net.URI;
import java.net.http.HttpRequest;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** Calls a tokenizer: its render route, and where an engine has none, its {@code /tokenize}. Any thread may call. */
final class TokenizerClient {
    private static final Logger LOG = LoggerFactory.getLogger(TokenizerClient.class);

    /** Room for a million tokens several times over, and for the tensors that come with rendered media. */
    private static final int MAX_REPLY_BYTES = 32 << 20;

    private static final int MAX_PROBE_REPLY_BYTES = 64 << 10;
    private static final Duration LONGEST_PROBE = Duration.ofSeconds(5);
    private static final int TELLING_REFUSALS = 20;
    private static final long EVIDENCE_NANOS = Duration.ofMinutes(30).toNanos();

    /** These follow from what a client sent, so they must not let one client shut the tokenizer for all. */
    private static final Set<Integer> REFUSALS = Set.of(400, 404, 413, 422, 501);

    /**
     * One request's call.
     *
     * @param model the name to give a render route; null if none is known
     * @param clientKey the client's authorization header, which is passed on unless the picker has a key of its own
     * @param memory counts the replies
     */
    record Question(
            Rendering request, @Nullable String model, String clientKey, boolean hasMedia, Reservation memory) {}

    private record Gap(String cause, long seenAt) {}

    private final TokenProducer settings;
    private final Tokenizers tokenizers;
    private final String ownKey;
    private final Clock clock;
    private final Tally<Tokenizing.Call> calls;
    private final Throttle refusals;
    private final AtomicLong refusedInARow = new AtomicLong();
    private final Map<Api, Gap> gaps = new ConcurrentHashMap<>();
    private volatile @Nullable String lastRefusal;

    /** @param ownKey the picker's authorization header; empty if it has none */
    TokenizerClient(
            TokenProducer settings, Tokenizers tokenizers, String ownKey, Clock clock, Tally<Tokenizing.Call> calls) {
        this.settings = settings;
        this.tokenizers = tokenizers;
        this.ownKey = ownKey;
        this.clock = clock;
        this.calls = calls;
        refusals = new Throttle(clock, Duration.ofMinutes(10));
    }

    /** Null unless the latest calls were all refused. */
    @Nullable
    String keepsRefusing() {
        return refusedInARow.get() >= TELLING_REFUSALS ? lastRefusal : null;
    }

    /** For each API whose requests have lately gone without tokens for want of a render route, the last answer. */
    List<String> missingRoutes() {
        return gaps.values().stream()
                .filter(gap -> clock.nanos() - gap.seenAt() < EVIDENCE_NANOS)
                .map(Gap::cause)
                .sorted()
                .toList();
    }

    /** Gives what is wrong with the tokenizer. */
    CompletableFuture<Optional<String>> probe(Tokenizer tokenizer) {
        var memory = new Reservation(new ByteQuota(MAX_PROBE_REPLY_BYTES));
        ObjectNode body = JsonMapper.shared().createObjectNode().put("prompt", "Is anyone there?");
        if (!tokenizer.isEngine && settings.modelName() != null) {
            body.put("model", settings.modelName());
        }
        String url = tokenizer.url + (tokenizer.isEngine ? "/tokenize" : "/v1/completions/render");
        Duration timeout = Collections.min(List.of(settings.timeout(false), LONGEST_PROBE));
        return post(tokenizer, url, ByteString.copyFromUtf8(body.toString()), ownKey, timeout, memory)
                .thenAccept(reply -> tokensIn(reply, url, Fidelity.TOKENIZED))
                .handle((done, fault) ->
                        Optional.ofNullable(fault).map(cause -> "POST " + url + ": " + describe(cause, timeout)));
    }

    /** Gives nothing if the call was refused or failed. It never completes exceptionally. */
    CompletableFuture<Optional<Tokens>> call(Target target, Question question) {
        Tokenizer tokenizer = target.tokenizer();
        return (target.tryRender() ? render(tokenizer, question) : tokenize(tokenizer, question))
                .exceptionally(fault -> fault.getCause() instanceof SideCalls.NoRoomException noRoom
                        ? dropped(tokenizer, noRoom)
                        : failed(tokenizer, describe(fault, settings.timeout(question.hasMedia()))));
    }

    private CompletableFuture<Optional<Tokens>> render(Tokenizer tokenizer, Question question) {
        Rendering request = question.request();
        String url = tokenizer.url + request.path() + "/render";
        return post(
                        tokenizer,
                        url,
                        request.forRenderRoute(question.model()),
                        keyFor(question),
                        settings.timeout(question.hasMedia()),
                        question.memory())
                .thenCompose(reply -> {
                    // A render service is there for chat and completions, so for those a missing route is a failure.
                    boolean isOptional = tokenizer.isEngine || !request.suitsTokenize();
                    if (isOptional && (reply.status() == 401 || lacksRoute(reply))) {
                        return withoutRender(tokenizer, question, url, reply.status());
                    }
                    Optional<Tokens> tokens = answered(tokenizer, url, reply, Fidelity.RENDERED);
                    if (tokens.isPresent()) {
                        tokenizers.onRendered(tokenizer, request.api());
                        gaps.remove(request.api());
                    }
                    return CompletableFuture.completedFuture(tokens);
                });
    }

    /** vLLM answers 403 without --enable-scale-out. It also answers 404 for an unknown model, and then says so. */
    private static boolean lacksRoute(Reply reply) {
        return switch (reply.status()) {
            case 403, 405 -> true;
            case 404 -> !contains(reply.body(), "model");
            case 200 -> !contains(reply.body(), "\"token");
            default -> false;
        };
    }

    /** Searches without a copy of the body. The word's first letter must not recur in it. */
    private static boolean contains(ByteString body, String word) {
        int matched = 0;
        for (ByteString.ByteIterator bytes = body.iterator(); bytes.hasNext() && matched < word.length(); ) {
            byte next = bytes.nextByte();
            matched = next == word.charAt(matched) ? matched + 1 : next == word.charAt(0) ? 1 : 0;
        }
        return matched == word.length();
    }

    private CompletableFuture<Optional<Tokens>> withoutRender(
            Tokenizer tokenizer, Question question, String url, int status) {
        // A wrong key is that client's own, and says nothing of the route.
        if (status != 401) {
            tokenizers.onMissingRoute(tokenizer, question.request().api());
        }
        if (question.request().suitsTokenize()) {
            return tokenize(tokenizer, question);
        }
        gaps.put(question.request().api(), new Gap(url + " answered " + status, clock.nanos()));
        calls.add(Tokenizing.Call.REFUSED);
        return CompletableFuture.completedFuture(Optional.empty());
    }

    private CompletableFuture<Optional<Tokens>> tokenize(Tokenizer engine, Question question) {
        String url = engine.url + "/tokenize";
        Fidelity fidelity = question.request().isWhollyTokenized() ? Fidelity.TOKENIZED : Fidelity.PARTIAL;
        return post(
                        engine,
                        url,
                        question.request().forTokenize(),
                        keyFor(question),
                        settings.timeout(false),
                        question.memory())
                .thenApply(reply -> answered(engine, url, reply, fidelity));
    }

    private String keyFor(Question question) {
        return ownKey.isEmpty() ? question.clientKey() : ownKey;
    }

    /** vLLM closes a connection after 5 s idle, which can cross a call on its way, so a lost call is made once more. */
    private CompletableFuture<Reply> post(
            Tokenizer tokenizer, String url, ByteString body, String key, Duration timeout, Reservation memory) {
        return postOnce(tokenizer, url, body, key, timeout, memory)
                .exceptionallyCompose(
                        fault -> fault.getCause() instanceof IOException lost && !(lost instanceof ConnectException)
                                ? postOnce(tokenizer, url, body, key, timeout, memory)
                                : CompletableFuture.failedFuture(fault));
    }

    private CompletableFuture<Reply> postOnce(
            Tokenizer tokenizer, String url, ByteString body, String key, Duration timeout, Reservation memory) {
        HttpRequest.Builder request = HttpRequest.newBuilder(URI.create(url))
                .header("content-type", "application/json")
                .POST(HttpRequest.BodyPublishers.fromPublisher(
                        HttpRequest.BodyPublishers.ofInputStream(body::newInput), body.size()));
        if (!key.isEmpty() && key.chars().allMatch(letter -> letter >= ' ' && letter <= '~')) {
            request.header("authorization", key);
        }
        return SideCalls.send(tokenizer.access.http(), request.build(), timeout, MAX_REPLY_BYTES, memory);
    }

    private Optional<Tokens> answered(Tokenizer tokenizer, String url, Reply reply, Fidelity fidelity) {
        int status = reply.status();
        if (REFUSALS.contains(status) || (status == 401 && (tokenizer.isEngine || ownKey.isEmpty()))) {
            if (refusals.allows(Integer.toString(status))) {
                LOG.warn(
                        "{} answered {}, so that prompt is matched approximately{}",
                        url,
                        status,
                        status == 404 ? "; it knows no such route or no such model" : "");
            }
            lastRefusal = url + " answered " + status;
            refusedInARow.incrementAndGet();
            calls.add(Tokenizing.Call.REFUSED);
            return Optional.empty();
        }
        Tokens tokens = tokensIn(reply, url, fidelity);
        if (tokenizer.breaker.onSuccess()) {
            LOG.info("{} tokenizes again", tokenizer.url);
        }
        refusedInARow.set(0);
        calls.add(Tokenizing.Call.OK);
        return Optional.of(tokens);
    }

    private static Tokens tokensIn(Reply reply, String url, Fidelity fidelity) {
        try {
            if (reply.status() != 200) {
                throw new IOException("it answered " + reply.status());
            }
            TokenReply read = TokenReply.of(reply.body());
            return new Tokens(read.keys(), read.count(), url, fidelity);
        } catch (IOException e) {
            throw new CompletionException(e);
        }
    }

    private Optional<Tokens> dropped(Tokenizer tokenizer, SideCalls.NoRoomException cause) {
        if (refusals.allows("memory")) {
            LOG.warn(
                    "a call to {} is given up ({}), so that prompt is matched approximately",
                    tokenizer.url,
                    cause.getMessage());
        }
        calls.add(Tokenizing.Call.DROPPED);
        return Optional.empty();
    }

    private Optional<Tokens> failed(Tokenizer tokenizer, String cause) {
        if (tokenizer.breaker.onFailure(clock.nanos())) {
            LOG.warn(
                    "{} keeps failing ({}); it is now tried only every {} s, and text without tokens is matched approximately",
                    tokenizer.url,
                    cause,
                    Breaker.PAUSE.toSeconds());
        }
        calls.add(Tokenizing.Call.FAILED);
        return Optional.empty();
    }

    private static String describe(Throwable fault, Duration timeout) {
        Throwable cause = fault instanceof CompletionException && fault.getCause() != null ? fault.getCause() : fault;
        if (cause instanceof TimeoutException) {
            return "no answer in " + timeout.toMillis() + " ms";
        }
        return Objects.requireNonNullElse(cause.getMessage(), cause.getClass().getSimpleName());
    }
}
