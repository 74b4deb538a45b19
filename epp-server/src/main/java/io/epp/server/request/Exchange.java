package io.epp.server.request;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Health;
import io.epp.scheduling.Explainer;
import io.epp.scheduling.Lease;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.RequestProgress;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.admission.Overloaded;
import io.epp.scheduling.admission.Ticket;
import io.epp.scheduling.api.Handling;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary;
import io.epp.scheduling.api.RequestSummary.Ending;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.scheduling.api.Usage;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.ParsedBody;
import io.epp.server.decisions.RequestTrace;
import io.epp.server.metrics.RequestRecord;
import io.epp.server.tokens.Tokenizing;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One request and its response. It owns the body's memory and the lease until closed. For one thread. */
public final class Exchange implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Exchange.class);

    private final PoolServices services;
    private final Headers headers;
    private final Api api;
    private final String requestId;

    private final long declaredLength;
    private final boolean wantsBody;
    private final HeldBody body;
    private final RequestProgress progress;
    private final RequestRecord record;
    private final CompletableFuture<Long> reportedTokens = new CompletableFuture<>();
    private @Nullable Ticket ticket;
    private boolean closed;
    private final RequestTrace trace;
    private Explainer explainer = new Explainer(false);

    private boolean seesFirstChunk = true;
    private boolean droppedFields;

    private ResponseTap.Expected expected = ResponseTap.Expected.NOTHING;
    private @Nullable ByteString changedBody;
    private @Nullable Lease lease;
    private @Nullable ResponseFollower response;

    Exchange(PoolServices services, Headers headers) {
        this.services = services;
        this.headers = headers;
        api = Api.of(headers.path());
        requestId = requestIdOf(headers);

        trace = services.decisions().begin(requestId, headers.values());
        declaredLength = headers.number("content-length");
        wantsBody = headers.isWorthReading(api);
        body = new HeldBody(services.limits(), declaredLength);
        String tenant = headers.fairnessId().isEmpty() ? Admission.DEFAULT_TENANT : headers.fairnessId();
        progress = new RequestProgress(
                services.scheduler(), tenant, services.clock().nanos());
        record = services.metrics().begin(tenant);
    }

    /** The client's, or a new one. */
    public static String requestIdOf(Headers headers) {
        if (!headers.get(Headers.REQUEST_ID).isEmpty()) {
            return headers.get(Headers.REQUEST_ID);
        }
        var random = ThreadLocalRandom.current();
        long version4 = (random.nextLong() & ~0xF000L) | 0x4000L;
        return new UUID(version4, (random.nextLong() >>> 2) | Long.MIN_VALUE).toString();
    }

    /** Not unique, so nothing is keyed by it. */
    public String requestId() {
        return requestId;
    }

    public Api api() {
        return api;
    }

    /** Whether the body named a host or a rank, which the engine will not be told. */
    public boolean droppedFields() {
        return droppedFields;
    }

    /** Whether to collect the body before the pick. */
    public boolean wantsBody() {
        return wantsBody;
    }

    /** The gateway will not show when the answer begins, so it is scheduled like one that is not streamed. */
    public void expectNoChunks() {
        seesFirstChunk = false;
    }

    /** Refuses a body that is declared too large before any of it is held. */
    public void checkDeclaredLength() throws Rejection {
        services.limits().checkSize(declaredLength);
    }

    /** For a body that will come as one message, which the transport holds before it can be counted. */
    public void reserveDeclaredLength() throws Rejection {
        body.reserve(declaredLength);
    }

    public void appendBody(ByteString chunk) throws Rejection {
        body.append(chunk);
    }

    /** The bytes collected, as they came but for a rewritten model and dropped fields. They count as held until {@link #releaseBody}. */
    public ByteString body() {
        return changedBody != null ? changedBody : UnsafeByteOperations.unsafeWrap(body.bytes());
    }

    /** Whether memory allows the body to be kept until the answer begins, for another attempt. */
    public boolean mayKeepBody() {
        return services.limits().hasRoomToSpare();
    }

    public void releaseBody() {
        body.release();
        changedBody = null;
    }

    /**
     * Reads the request, waits for its tokens and for admission, and picks. The result mostly is complete on return, and
     * otherwise completes on the given thread. It fails with a {@link Rejection}, or with a fault of the picker's.
     *
     * @param bodyIsWhole false to pick by load alone
     * @param thread the one that uses this exchange
     */
    public CompletableFuture<Route> route(
            boolean bodyIsWhole, @Nullable Predicate<Endpoint> subset, boolean withScores, Executor thread) {
        long start = services.clock().nanos();
        int bodyBytes = body.bytes().length;
        CompletableFuture<Request> tokenized;
        try {
            tokenized = read(bodyIsWhole);
        } catch (Rejection rejection) {
            return CompletableFuture.failedFuture(rejection);
        }
        long parseNanos = services.clock().nanos() - start;
        explainer = new Explainer(withScores);
        var asked = new Ticket(bodyBytes, subset, explainer, record.inFlowControl(bodyBytes));
        ticket = asked;
        String tenant = headers.fairnessId();
        CompletableFuture<Lease> picked =
                tokenized.thenCompose(request -> services.admission().submit(asked, request, tenant));
        BiFunction<@Nullable Lease, @Nullable Throwable, Route> take =
                (first, fault) -> onAdmitted(first, fault, parseNanos);
        return picked.isDone() ? picked.handle(take) : picked.handleAsync(take, thread);
    }

    private CompletableFuture<Request> read(boolean bodyIsWhole) throws Rejection {
        byte[] bytes = body.bytes();
        boolean isReadable = bodyIsWhole && bytes.length > 0 && (wantsBody || startsAsJson(bytes));
        Interpreter.Reading reading = services.interpreter()
                .read(
                        headers,
                        api,
                        isReadable ? bytes : null,
                        bodyIsWhole ? bytes.length : declaredLength,
                        seesFirstChunk,
                        record);
        Request request = reading.request();
        ParsedBody parsed = reading.parsed();
        expected = new ResponseTap.Expected(
                request.streaming(), parsed != null && parsed.hidesReasoning(), api.generates(), reading.rewrite());
        changedBody = reading.changedBody();
        droppedFields = reading.droppedFields();
        if (droppedFields) {
            services.metrics().onFieldsDropped();
        }
        progress.onRead(request);
        trace.onParsed(
                request,
                api != Api.UNKNOWN
                        && api != Api.COUNT_TOKENS
                        && !headers.get(":method").equals("GET"));
        Tokenizing tokens = services.tokens().get();
        return tokens == null || parsed == null
                ? CompletableFuture.completedFuture(request)
                : tokens.tokenize(request, api, parsed, reportedTokens);
    }

    /** The front holds every body whole, and so can see that one which claims to be compressed is not. */
    private boolean startsAsJson(byte[] bytes) {
        return headers.isEncoded()
                && (bytes[0] == '{' || bytes[0] == ' ' || bytes[0] == '\n' || bytes[0] == '\r' || bytes[0] == '\t');
    }

    private Route onAdmitted(@Nullable Lease picked, @Nullable Throwable fault, long parseNanos) {
        if (closed) {
            throw new CancellationException("the request ended before its pick");
        }
        if (picked == null) {
            throw new CompletionException(explained(Objects.requireNonNull(fault)));
        }
        progress.onTenant(Objects.requireNonNull(ticket).tenant());
        ticket = null;
        record.onRouted(picked.picks().get(0), parseNanos, picked.pickNanos());
        return routeOf(picked);
    }

    /** The client's answer for a failure to pick; or the failure itself, if it is a fault. */
    private Throwable explained(Throwable failure) {
        Throwable cause = Rejection.unwrapped(failure);
        if (cause instanceof NoEndpointException none) {
            record.onUnschedulable();
            return Rejection.of(none);
        }
        if (cause instanceof Refusal refusal) {
            record.onUnschedulable();
            return Rejection.of(refusal);
        }
        return cause instanceof Overloaded overloaded ? Rejection.of(overloaded) : cause;
    }

    /** The engines have the whole request. */
    public void onSent() {
        if (lease != null) {
            lease.onSent();
        }
    }

    /** The listener hears, on any thread, of an endpoint that has stalled while the present pick waits on it. */
    public void whenStuck(Consumer<Endpoint> listener) {
        Objects.requireNonNull(lease).whenStuck(listener);
    }

    /** It is known once the request has been routed. */
    public Handling handling() {
        return Objects.requireNonNull(lease).request().handling();
    }

    /**
     * Gives up the pick for another. The request has been admitted, so it does not queue again.
     *
     * @param keepsStages whether its prefill has run, so that only decode needs another endpoint
     * @return null if no other endpoint can take it
     */
    public @Nullable Route reroute(Predicate<Endpoint> subset, boolean keepsStages, Health.Outcome why) {
        var again = new Explainer(false);
        try {
            Lease next = services.scheduler().reschedule(Objects.requireNonNull(lease), keepsStages, subset, again);
            explainer = again;
            trace.onRetried(why);
            return routeOf(next);
        } catch (NoEndpointException | Refusal e) {
            return null;
        }
    }

    private Route routeOf(Lease picked) {
        lease = picked;
        response = new ResponseFollower(picked, expected, progress, record, services.clock());
        progress.onPicked(picked);
        LOG.atDebug()
                .addKeyValue("requestId", requestId)
                .addKeyValue("model", picked.request().model())
                .addKeyValue("promptTokens", picked.request().prompt().tokens())
                .log("routed to {}", picked.picks());
        record.onPlaced(picked.handler(), picked.placement().split(), picked.skippedSplit());
        Map<String, String> added = new HashMap<>(picked.requestHeaders());
        added.putAll(trace.onRouted(picked, explainer.profiles()));
        return Route.of(picked, added, expected.rewrite() != null, changedBody != null, explainer.totals());
    }

    /** Counts the rejection and ends the exchange. */
    public void onRejected(Rejection rejection) {
        record.onError(rejection.code());

        progress.onStatus(rejection.status());
        LOG.atDebug()
                .addKeyValue("requestId", requestId)
                .log("refused with {}: {}", rejection.status(), rejection.getMessage());
        if (response != null) {
            response.onFailure(null);
        }
        end(rejection.ending(), null, rejection.getMessage());
    }

    public void onPrefill(PrefillReport report) {
        if (response != null) {
            response.onPrefill(report);
        }
    }

    /** The front has seen the endpoint that should answer fail. */
    public void onFailure(Health.Outcome outcome) {
        if (response != null) {
            response.onFailure(outcome);
        }
    }

    /** Says whether the body may change, and with it its length. */
    public boolean onResponseHeaders(Headers headers, GatewayReport gateway) {
        return response != null && response.onHeaders(headers, gateway);
    }

    /** What the plugins add to the response. */
    public Map<String, String> addedResponseHeaders() {
        return response == null ? Map.of() : response.addedHeaders();
    }

    /** Gives the bytes to pass on. */
    public ByteString onResponseChunk(ByteString chunk) {
        return chunk.isEmpty() || response == null ? chunk : response.onChunk(chunk);
    }

    /**
     * The response is complete, which ends the exchange. Gives any bytes that are still to be passed on.
     *
     * @param seesBody false if the gateway shows no response bodies
     */
    public ByteString onResponseEnd(boolean seesBody) {
        ResponseFollower ended = response;
        if (ended == null || lease == null) {
            close();
            return ByteString.EMPTY;
        }
        ResponseFollower.End end = ended.onEnd(seesBody);
        Usage usage = end.usage();
        if (usage != null && usage.promptTokens() > 0 && countsPromptOnce(lease.request())) {
            reportedTokens.complete(usage.promptTokens());
        }
        end(end.ending(), usage, end.error());
        return ended.heldBack();
    }

    /** An engine may add up the prompts of several generations. */
    private static boolean countsPromptOnce(Request request) {
        SplitObstacle obstacle = request.handling().splitObstacle();
        return obstacle != SplitObstacle.SERVER_TOOLS && obstacle != SplitObstacle.SEVERAL_SEQUENCES;
    }

    /** The gateway has closed the stream, which it does both for a client that leaves and for an engine that breaks off. */
    public void onClosedByGateway() {
        close(true);
    }

    /** Frees everything, however far the exchange got. Closing again does nothing. */
    @Override
    public void close() {
        close(false);
    }

    private void close(boolean mayBeEngines) {
        if (response != null && response.isOver()) {
            var unused = onResponseEnd(true);
        } else if (response != null) {
            response.onCutShort(mayBeEngines);
        }
        end(Ending.CUT_SHORT, null, "the stream closed before the response had ended");
    }

    /** Every way out comes here, so that each request has exactly one summary. */
    private void end(Ending ending, @Nullable Usage usage, @Nullable String error) {
        releaseBody();
        if (response != null) {
            response.close();
            response = null;
        }
        if (closed) {
            return;
        }
        closed = true;
        // A ticket that is still queued could be picked for, and explained, on another thread.
        if (ticket != null) {
            services.admission().cancel(ticket);
            progress.onTenant(ticket.tenant());
            ticket = null;
        }
        lease = null;
        RequestSummary summary =
                progress.finish(ending, usage, error, services.clock().nanos());
        record.onFinished(summary);
        trace.onFinished(summary, explainer);
    }
}
