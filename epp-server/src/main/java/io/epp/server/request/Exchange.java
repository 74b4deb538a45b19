package io.epp.server.request;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.Explainer;
import io.epp.scheduling.Lease;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.admission.Overloaded;
import io.epp.scheduling.admission.Ticket;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.ParsedBody;
import io.epp.server.body.response.Usage;
import io.epp.server.decisions.RequestTrace;
import io.epp.server.metrics.RequestRecord;
import io.epp.server.tokens.Tokenizing;
import java.util.HashMap;
import java.util.Map;
import java.util.Objects;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ThreadLocalRandom;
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
    private final RequestRecord record;
    private final CompletableFuture<Long> reportedTokens = new CompletableFuture<>();
    private @Nullable Ticket ticket;
    private long parseNanos;
    private long scheduleNanos;
    private final RequestTrace trace;
    private Explainer explainer = new Explainer(false);
    private @Nullable String servedBy;
    private boolean streaming;
    private boolean hidesReasoning;
    private boolean seesFirstChunk = true;
    private boolean droppedFields;

    private ResponseTap.@Nullable Rewrite rewrite;
    private @Nullable ByteString changedBody;
    private @Nullable Lease lease;
    private @Nullable ResponseTap response;

    Exchange(PoolServices services, Headers headers) {
        this.services = services;
        this.headers = headers;
        api = Api.of(headers.path());
        requestId = requestIdOf(headers);

        trace = services.decisions().begin(requestId, headers.values());
        declaredLength = headers.number("content-length");
        wantsBody = headers.isWorthReading(api);
        body = new HeldBody(services.limits(), declaredLength);
        record = services.metrics()
                .begin(headers.fairnessId().isEmpty() ? Admission.DEFAULT_TENANT : headers.fairnessId());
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

    public void releaseBody() {
        body.release();
        changedBody = null;
    }

    /**
     * Parses and rewrites, then asks for admission and a pick. Call {@link #route} once the result is complete, which it
     * mostly is on return; it may complete on any thread.
     *
     * @param bodyIsWhole false to pick by load alone
     */
    public CompletableFuture<?> prepare(boolean bodyIsWhole, @Nullable Predicate<Endpoint> subset, boolean withScores)
            throws Rejection {
        long start = services.clock().nanos();
        byte[] bytes = body.bytes();
        Interpreter.Reading reading = services.interpreter()
                .read(
                        headers,
                        api,
                        bodyIsWhole && bytes.length > 0 && (wantsBody || startsAsJson(bytes)) ? bytes : null,
                        bodyIsWhole ? bytes.length : declaredLength,
                        seesFirstChunk,
                        record);
        Request request = reading.request();
        ParsedBody parsed = reading.parsed();
        rewrite = reading.rewrite();
        hidesReasoning = parsed != null && parsed.hidesReasoning();
        changedBody = reading.changedBody();
        droppedFields = reading.droppedFields();
        if (droppedFields) {
            services.metrics().onFieldsDropped();
        }
        streaming = request.streaming();
        trace.onParsed(
                request,
                api != Api.UNKNOWN
                        && api != Api.COUNT_TOKENS
                        && !headers.get(":method").equals("GET"));
        explainer = new Explainer(withScores);
        Tokenizing tokens = services.tokens().get();
        CompletableFuture<Request> tokenized = tokens == null || parsed == null
                ? CompletableFuture.completedFuture(request)
                : tokens.tokenize(request, api, parsed, reportedTokens);
        parseNanos = services.clock().nanos() - start;
        var asked = new Ticket(bytes.length, admitted -> pick(admitted, subset), record.inFlowControl(bytes.length));
        ticket = asked;
        String tenant = headers.fairnessId();
        return tokenized.thenCompose(whole -> {
            services.admission().submit(asked, whole, tenant);
            return asked.decided();
        });
    }

    /** The front holds every body whole, and so can see that one which claims to be compressed is not. */
    private boolean startsAsJson(byte[] bytes) {
        return headers.isEncoded()
                && (bytes[0] == '{' || bytes[0] == ' ' || bytes[0] == '\n' || bytes[0] == '\r' || bytes[0] == '\t');
    }

    /** On any thread, before the ticket is decided. */
    private Lease pick(Request request, @Nullable Predicate<Endpoint> subset) throws NoEndpointException {
        long start = services.clock().nanos();
        Lease picked = services.scheduler().schedule(request, subset, explainer);
        scheduleNanos = services.clock().nanos() - start;
        return picked;
    }

    public Route route() throws Rejection {
        Lease first = take(Objects.requireNonNull(ticket)::lease);
        ticket = null;
        record.onRouted(first.picks().get(0), parseNanos, scheduleNanos);
        return routeOf(first);
    }

    public void onUnreachable(Address address) {
        Objects.requireNonNull(lease).onUnreachable(address);
    }

    /** Gives up the pick for another. The request has been admitted, so it does not queue again. */
    public Route reroute(Predicate<Endpoint> subset) throws Rejection {
        Lease earlier = Objects.requireNonNull(lease);
        earlier.close();
        explainer = new Explainer(false);
        return routeOf(take(() -> pick(earlier.request(), subset)));
    }

    private interface Picking {
        Lease get() throws NoEndpointException, Overloaded;
    }

    private Lease take(Picking picking) throws Rejection {
        try {
            lease = picking.get();
            return lease;
        } catch (Overloaded e) {
            throw Rejection.of(e);
        } catch (NoEndpointException e) {
            record.onUnschedulable();
            throw Rejection.of(e);
        } catch (Refusal e) {
            record.onUnschedulable();
            throw Rejection.of(e);
        }
    }

    private Route routeOf(Lease picked) {
        LOG.atDebug()
                .addKeyValue("requestId", requestId)
                .addKeyValue("model", picked.request().model())
                .addKeyValue("promptTokens", picked.request().prompt().tokens())
                .log("routed to {}", picked.picks());
        record.onPlaced(picked.handler(), picked.placement().split(), picked.skippedSplit());
        Map<String, String> added = new HashMap<>(picked.requestHeaders());
        added.putAll(trace.onRouted(picked, explainer.profiles()));
        return Route.of(picked.placement(), added, rewrite != null, changedBody != null, explainer.totals());
    }

    /** Counts the rejection and ends the exchange. */
    public void onRejected(Rejection rejection) {
        record.onError(rejection.code());

        // A ticket that is still queued could be picked for, and explained, on another thread.
        cancelTicket();
        trace.onRefused(rejection.status(), String.valueOf(rejection.getMessage()), explainer.profiles());
        LOG.atDebug()
                .addKeyValue("requestId", requestId)
                .log("refused with {}: {}", rejection.status(), rejection.getMessage());
        close();
    }

    /** The gateway says which endpoint answered, which may be a fallback. */
    public void onServedBy(SubsetHint served) {
        servedBy = served.toString();
        // Sent to its pod's primary port, a request is served by another rank than the gateway thinks.
        if (lease != null && lease.placement().port() == 0) {
            lease.servedBy(served.and(Route.standsInFor(lease.picks().get(0))));
        }
    }

    /** Counts for or against the engine's health, unless the exchange is over. */
    public void onOutcome(long status) {
        if (lease != null) {
            lease.onStatus(status);
        }
    }

    /** Says whether the body may change, and with it its length. */
    public boolean onResponseHeaders(Headers headers) {
        trace.onStatus(headers.number(":status"));
        response = new ResponseTap(headers, streaming, hidesReasoning, rewrite, record, services.clock());
        return response.changesBody();
    }

    /** What the plugins add to the response. */
    public Map<String, String> addedResponseHeaders() {
        return lease == null ? Map.of() : lease.responseHeaders(servedBy);
    }

    /** Gives the bytes to pass on. */
    public ByteString onResponseChunk(ByteString chunk) {
        if (chunk.isEmpty() || lease == null) {
            return chunk;
        }
        if (response().hasFirstOutput(chunk)) {
            lease.onFirstChunk();
        }
        return response().pass(chunk);
    }

    /** The response is complete, which ends the exchange. Gives any bytes that are still to be passed on. */
    public ByteString onResponseEnd() {
        ByteString rest = ByteString.EMPTY;
        if (lease != null) {
            Usage usage = response().finish();
            trace.onCompleted(usage);
            if (usage != null && usage.promptTokens() > 0 && countsPromptOnce(lease.request())) {
                reportedTokens.complete(usage.promptTokens());
            }
            rest = response().heldBack();
        }
        close();
        return rest;
    }

    /** An engine may add up the prompts of several generations. */
    private static boolean countsPromptOnce(Request request) {
        SplitObstacle obstacle = request.handling().splitObstacle();
        return obstacle != SplitObstacle.SERVER_TOOLS && obstacle != SplitObstacle.SEVERAL_SEQUENCES;
    }

    private void cancelTicket() {
        if (ticket != null) {
            services.admission().cancel(ticket);
            ticket = null;
        }
    }

    private ResponseTap response() {
        if (response == null) {
            // The gateway withheld the headers, so their length cannot be corrected and the body must stay as it is.
            response =
                    new ResponseTap(new Headers(Map.of()), streaming, hidesReasoning, null, record, services.clock());
        }
        return response;
    }

    /** Frees everything, however far the exchange got. Closing again does nothing. */
    @Override
    public void close() {
        releaseBody();
        cancelTicket();
        trace.onClosed();
        if (response != null) {
            response.abandon();
            response = null;
        }
        if (lease != null) {
            lease.close();
            lease = null;
            record.onReleased();
        }
    }
}
