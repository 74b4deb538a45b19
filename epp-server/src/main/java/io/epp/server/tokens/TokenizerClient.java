package io.epp.server.tokens;

import com.google.protobuf.ByteString;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Tally;
import io.epp.scheduling.plugins.TokenProducer;
import io.epp.server.body.Api;
import io.epp.server.log.Throttle;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.WeakHashMap;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ObjectNode;

/** Calls the render service, or the pool's engines in turn, each behind its own breaker. Any thread may call. */
final class TokenizerClient {
    private static final Logger LOG = LoggerFactory.getLogger(TokenizerClient.class);

    /** Room for a million tokens several times over, and for the tensors that come with rendered media. */
    private static final int MAX_REPLY_BYTES = 32 << 20;

    private static final Duration LONGEST_PROBE = Duration.ofSeconds(5);
    private static final int TELLING_REFUSALS = 20;

    /** A tokenizer that may be called now. */
    record Target(String url, Breaker breaker) {}

    private final TokenProducer settings;
    private final Datastore datastore;
    private final Clock clock;
    private final Tally<Tokenizing.Call> calls;
    private final Throttle refusals;
    private final Breaker ofService = new Breaker();
    private final Map<Endpoint, Breaker> ofEngines = new WeakHashMap<>();
    private final HttpClient http = HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .proxy(HttpClient.Builder.NO_PROXY)
            .build();
    private final AtomicLong refusedInARow = new AtomicLong();
    private volatile @Nullable String lastRefusal;
    private int turn;

    TokenizerClient(TokenProducer settings, Datastore datastore, Clock clock, Tally<Tokenizing.Call> calls) {
        this.settings = settings;
        this.datastore = datastore;
        this.clock = clock;
        this.calls = calls;
        refusals = new Throttle(clock, Duration.ofMinutes(10));
    }

    /** Null while every breaker is open. */
    synchronized @Nullable Target nextTarget(Api api) {
        long now = clock.nanos();
        String service = settings.renderService();
        if (service != null) {
            String route = api == Api.CHAT_COMPLETIONS ? "/v1/chat/completions/render" : "/v1/completions/render";
            return ofService.tryCall(now) ? new Target(service + route, ofService) : null;
        }
        List<Endpoint> pool = datastore.snapshot().endpoints();
        for (int tried = 0; tried < pool.size(); tried++) {
            turn = (turn + 1) % pool.size();
            Breaker breaker = ofEngines.computeIfAbsent(pool.get(turn), first -> new Breaker());
            if (breaker.tryCall(now)) {
                return new Target(urlOf(pool.get(turn)), breaker);
            }
        }
        return null;
    }

    synchronized long openBreakers() {
        return Stream.concat(
                        Stream.of(ofService),
                        datastore.snapshot().endpoints().stream().map(ofEngines::get))
                .filter(breaker -> breaker != null && breaker.isOpen())
                .count();
    }

    /** The render service's, or else that engine's. */
    String urlOf(Endpoint engine) {
        return settings.renderService() != null
                ? settings.renderService() + "/v1/completions/render"
                : "http://" + engine.address() + "/tokenize";
    }

    synchronized boolean keepsFailing(Endpoint engine) {
        Breaker breaker = settings.renderService() != null ? ofService : ofEngines.get(engine);
        return breaker != null && breaker.isOpen();
    }

    /** Null unless the latest calls were all refused. */
    @Nullable
    String keepsRefusing() {
        return refusedInARow.get() >= TELLING_REFUSALS ? lastRefusal : null;
    }

    CompletableFuture<Optional<String>> probe(String url) {
        ObjectNode body = JsonMapper.shared().createObjectNode().put("prompt", "Is anyone there?");
        if (settings.renderService() != null && settings.modelName() != null) {
            body.put("model", settings.modelName());
        }
        Duration timeout = Collections.min(List.of(settings.timeout(false), LONGEST_PROBE));
        var reply = new ByteArrayOutputStream();
        return post(url, ByteString.copyFromUtf8(body.toString()), timeout, reply)
                .handle((status, fault) -> {
                    if (fault != null || status != 200) {
                        return Optional.of("POST " + url + ": "
                                + (fault != null ? describe(fault, timeout) : "it answered " + status));
                    }
                    try {
                        TokenReply.keysOf(reply.toByteArray());
                        return Optional.empty();
                    } catch (IOException e) {
                        return Optional.of("POST " + url + ": " + e.getMessage());
                    }
                });
    }

    /** The keys, or none if the call was refused or failed. It never completes exceptionally. */
    CompletableFuture<long[]> call(Target target, ByteString body, boolean withMedia) {
        var reply = new ByteArrayOutputStream();
        Duration timeout = settings.timeout(withMedia);
        return post(target.url(), body, timeout, reply)
                .handle((status, fault) -> fault == null
                        ? answered(target, status, reply.toByteArray())
                        : failed(target, describe(fault, timeout)));
    }

    /** Gives the status. */
    private CompletableFuture<Integer> post(
            String url, ByteString body, Duration timeout, ByteArrayOutputStream reply) {
        var tooLarge = new CompletableFuture<HttpResponse<Void>>();
        HttpRequest request = HttpRequest.newBuilder(URI.create(url))
                .header("content-type", "application/json")
                .POST(HttpRequest.BodyPublishers.fromPublisher(
                        HttpRequest.BodyPublishers.ofInputStream(body::newInput), body.size()))
                .build();
        var exchange = http.sendAsync(request, HttpResponse.BodyHandlers.ofByteArrayConsumer(part -> {
            if (reply.size() > MAX_REPLY_BYTES) {
                tooLarge.completeExceptionally(new IOException("its reply is over " + MAX_REPLY_BYTES + " bytes"));
            } else {
                part.ifPresent(reply::writeBytes);
            }
        }));
        // The client's own timeout ends with the headers, and only cancelling frees its connection.
        return tooLarge.applyToEither(exchange, HttpResponse::statusCode)
                .orTimeout(timeout.toNanos(), TimeUnit.NANOSECONDS)
                .whenComplete((status, fault) -> {
                    if (fault != null) {
                        exchange.cancel(true);
                    }
                });
    }

    private long[] answered(Target target, int status, byte[] reply) {
        // These follow from what a client sent, so they must not let one client shut the tokenizer for all.
        if (status == 400 || status == 404 || status == 413 || status == 422) {
            if (refusals.allows(Integer.toString(status))) {
                LOG.warn(
                        "{} answered {}, so that prompt is matched approximately{}",
                        target.url(),
                        status,
                        status == 404 ? "; it knows no such route or no such model" : "");
            }
            lastRefusal = target.url() + " answered " + status;
            refusedInARow.incrementAndGet();
            calls.add(Tokenizing.Call.REFUSED);
            return new long[0];
        }
        if (status != 200) {
            return failed(target, "it answered " + status);
        }
        try {
            long[] keys = TokenReply.keysOf(reply);
            if (target.breaker().onSuccess()) {
                LOG.info("{} tokenizes again", target.url());
            }
            refusedInARow.set(0);
            calls.add(Tokenizing.Call.OK);
            return keys;
        } catch (IOException e) {
            return failed(target, String.valueOf(e.getMessage()));
        }
    }

    private long[] failed(Target target, String cause) {
        if (target.breaker().onFailure(clock.nanos())) {
            LOG.warn(
                    "{} keeps failing ({}); it is now tried only every {} s, and text without tokens is matched approximately",
                    target.url(),
                    cause,
                    Breaker.PAUSE.toSeconds());
        }
        calls.add(Tokenizing.Call.FAILED);
        return new long[0];
    }

    private static String describe(Throwable fault, Duration timeout) {
        Throwable cause = fault instanceof CompletionException && fault.getCause() != null ? fault.getCause() : fault;
        if (cause instanceof TimeoutException) {
            return "no answer in " + timeout.toMillis() + " ms";
        }
        return Objects.requireNonNullElse(cause.getMessage(), cause.getClass().getSimpleName());
    }
}
