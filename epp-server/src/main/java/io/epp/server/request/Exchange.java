package io.epp.server.request;

import com.google.protobuf.ByteString;
import io.epp.datastore.Endpoint;
import io.epp.datastore.Health;
import io.epp.scheduling.Explainer;
import io.epp.scheduling.Lease;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.admission.Overloaded;
import io.epp.scheduling.admission.Ticket;
import io.epp.scheduling.api.Handling;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestSummary.Ending;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.scheduling.api.Usage;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.GrpcBody;
import io.epp.server.memory.RequestMemory;
import io.epp.server.tokens.Tokenizing;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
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

    /** What an open request holds besides its headers and its prompt, the transport's stream included. */
    public static final int BASE_BYTES = 7 << 10;

    /** The native memory for reading a compressed response. */
    private static final int INFLATER_BYTES = 48 << 10;

    private final Entrance entrance;
    private final Headers headers;
    private final Api api;
    private final String requestId;
    private final long arrivedAt;
    private final long declaredLength;
    private final boolean wantsBody;
    private final HeldBody body;
    private final RequestMemory.Hold memory;
    private final CompletableFuture<Long> reportedTokens = new CompletableFuture<>();

    /** Null until the pool is known. */
    private @Nullable Books books;

    private long fixedBytes;
    private @Nullable Ticket ticket;
    private @Nullable FlowNews flow;
    private boolean closed;
    private Explainer explainer = new Explainer(false);
    private Sight sight = Sight.CHUNKS;
    private boolean droppedFields;
    private ResponseTap.Expected expected = ResponseTap.Expected.NOTHING;
    private boolean bodyChanged;
    private boolean wasInflated;
    private @Nullable Lease lease;
    private @Nullable ResponseFollower response;
    private Consumer<Rejection> onEvicted = rejection -> {};
    private Map<String, Map<String, Object>> usageMetadata = Map.of();

    Exchange(Entrance entrance, Headers headers) {
        this.entrance = entrance;
        this.headers = headers;
        api = Api.of(headers.path());
        requestId = requestIdOf(headers);
        arrivedAt = entrance.clock().nanos();
        declaredLength = headers.number("content-length");
        body = new HeldBody(entrance.limits());
        memory = entrance.limits().memory().hold(RequestMemory.Part.STREAMS);
        fixedBytes = BASE_BYTES + headers.heapBytes();
        PoolServices only = entrance.pools().only();
        books = only == null ? null : new Books(only, requestId, headers, arrivedAt);
        boolean isWrapped = headers.isForm() || !headers.compression().isEmpty();
        wantsBody = isWrapped ? only == null || mustUnwrap(only) : headers.isWorthReading(api);
    }

    /** An upload or a compressed body otherwise passes as it is. */
    private boolean mustUnwrap(PoolServices pool) {
        return pool.interpreter().needsModel(headers)
                || (!headers.isForm()
                        && api != Api.UNKNOWN
                        && (api == Api.RESPONSES || pool.usage().isMetered()));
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

    /** Call before the pick. A request whose first output will not be seen is scheduled like one that is not streamed. */
    public void expect(Sight shown) {
        sight = shown;
    }

    /** What the request's pool cannot do for it, since the gateway does not show the whole response. Call after the pick. */
    public List<String> blindSpots() {
        return lease == null || sight.relaysBody()
                ? List.of()
                : BlindSpots.of(pool(), lease.request(), expected.rewrite() != null);
    }

    /** Refuses a body that is declared too large before any of it is held. */
    public void checkDeclaredLength() throws Rejection {
        entrance.limits().checkSize(declaredLength);
    }

    /** Refuses the request if memory has no room for another. Call it first. */
    public void takePlace() throws Rejection {
        Rejection.ifNoRoom(memory, fixedBytes);
        if (books != null) {
            books.claim(fixedBytes + Math.max(0, declaredLength));
        }
    }

    /** The request's pool, which is known at the latest once it has been routed. */
    public PoolServices pool() {
        return books().pool;
    }

    private Books books() {
        return Objects.requireNonNull(books);
    }

    /** The listener hears, on the exchange's thread, if the running request must give way to a higher priority. */
    public void whenEvicted(Consumer<Rejection> listener) {
        onEvicted = listener;
    }

    /** After the pick it is as it came, but for a rewritten model and dropped fields. It is held until {@link #releaseBody}. */
    public HeldBody body() {
        return body;
    }

    /** Whether the body may be kept until the answer begins, for another attempt. Such bodies must leave room for new ones. */
    public boolean mayKeepBody() {
        RequestMemory all = entrance.limits().memory();
        return all.used(RequestMemory.Part.BODIES) <= all.limit(RequestMemory.Part.BODIES) / 4;
    }

    /** The request will not be picked for again, so most of its prompt's hashes go too. */
    public void releaseBody() {
        body.release();
        if (lease != null) {
            books().onTrimmed(lease.trim());
            memory.set(fixedBytes + lease.heapBytes());
            books().weigh(memory.bytes());
        }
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
        long start = entrance.clock().nanos();
        body.onComplete();
        if (books != null) {
            books.weigh(fixedBytes + body.size());
        }
        explainer = new Explainer(withScores);
        if (!bodyIsWhole || body.size() == 0 || !(wantsBody || startsAsJson())) {
            return Rejection.attempt(() -> enterUnread(bodyIsWhole))
                    .thenCompose(own -> admit(null, bodyIsWhole ? body.size() : declaredLength, subset, thread, start));
        }
        wasInflated = !headers.compression().isEmpty() && !startsAsJson();
        CompletableFuture<Integer> plain = wasInflated
                ? body.inflate(headers.compression(), thread)
                : CompletableFuture.completedFuture(body.size());
        return plain.thenCompose(
                        size -> books != null ? CompletableFuture.completedFuture(books) : enterByModel(thread))
                .thenCompose(own -> body.work(() -> own.pool.interpreter().parse(headers, api, body.bytes()), thread))
                .thenCompose(parsed -> admit(parsed, body.size(), subset, thread, start));
    }

    private CompletableFuture<Books> enterByModel(Executor thread) {
        return body.work(() -> entrance.choose(headers, body.bytes()), thread)
                .thenCompose(pool -> Rejection.attempt(() -> enter(pool)));
    }

    /** A body of which only a part was shown cannot be rewritten, and must not go on as if no rule applied. */
    private Books enterUnread(boolean bodyIsWhole) throws Rejection {
        if (!bodyIsWhole
                && body.size() > 0
                && (books == null || books.pool.interpreter().dependsOnModel(headers))) {
            throw new Rejection(
                    Rejection.Reason.TOO_LARGE,
                    "the gateway showed only a part of the body, so its model cannot be read; use FULL_DUPLEX_STREAMED, or raise the gateway's buffer limit");
        }
        return books != null ? books : enter(entrance.choose(headers, null));
    }

    private Books enter(PoolServices pool) throws Rejection {
        var opened = new Books(pool, requestId, headers, arrivedAt);
        books = opened;
        opened.claim(fixedBytes + body.size());
        return opened;
    }

    /** The front holds every body whole, and so can see that one which claims to be compressed is not. */
    private boolean startsAsJson() {
        return headers.isEncoded() && "{ \n\r\t".indexOf(body.content().byteAt(0)) >= 0;
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The nested future is composed at once.
    private CompletableFuture<Route> admit(
            Interpreter.@Nullable Body parsed,
            long bodyBytes,
            @Nullable Predicate<Endpoint> subset,
            Executor thread,
            long start) {
        Request request;
        try {
            request = read(parsed, bodyBytes);
            if (subset instanceof SubsetHint hint && hint.isEmpty()) {
                books().record.onUnschedulable();
                throw new Rejection(
                        Rejection.Reason.NO_ENDPOINTS,
                        "no endpoint can serve the request: the gateway's subset hint matches none, since it is empty");
            }
        } catch (Rejection rejection) {
            return CompletableFuture.failedFuture(rejection);
        }
        Tokenizing tokens = pool().tokens().get();
        CompletableFuture<Request> tokenized = tokens == null || parsed == null
                ? CompletableFuture.completedFuture(request)
                : body.work(() -> tokens.tokenize(request, api, parsed.parsed(), reportedTokens), thread)
                        .thenCompose(later -> later);
        long parseNanos = entrance.clock().nanos() - start;
        flow = new FlowNews(books().record.inFlowControl(body.size()), () -> thread.execute(this::evict));
        var asked = new Ticket(body.size(), subset, explainer, flow);
        ticket = asked;
        String tenant = headers.fairnessId();
        CompletableFuture<Lease> picked =
                tokenized.thenCompose(known -> pool().admission().submit(asked, known, tenant));
        BiFunction<@Nullable Lease, @Nullable Throwable, Route> take =
                (first, fault) -> onAdmitted(first, fault, parseNanos);
        return picked.isDone() ? picked.handle(take) : picked.handleAsync(take, thread);
    }

    private void evict() {
        if (!closed) {
            onEvicted.accept(new Rejection(
                    Rejection.Reason.EVICTED, "the request was ended to make room for one of a higher priority"));
        }
    }

    private Request read(Interpreter.@Nullable Body parsed, long bodyBytes) throws Rejection {
        Interpreter.Reading reading =
                pool().interpreter().read(headers, api, parsed, bodyBytes, sight.showsFirstOutput(), books().record);
        Request request = reading.request();
        expected = new ResponseTap.Expected(
                request.streaming(),
                parsed != null && parsed.parsed().hidesReasoning(),
                api.generates(),
                GrpcBody.generates(headers.path()),
                reading.rewrite());
        bodyChanged = wasInflated || reading.changedBody() != null;
        if (reading.changedBody() != null) {
            body.replace(reading.changedBody());
        }
        droppedFields = parsed != null && parsed.droppedFields();
        if (droppedFields) {
            pool().metrics().onFieldsDropped();
        }
        fixedBytes += books().onRead(
                        request,
                        api != Api.UNKNOWN
                                && api != Api.COUNT_TOKENS
                                && !headers.get(":method").equals("GET"));
        Rejection.ifNoRoom(memory, fixedBytes + request.prompt().heapBytes());
        return request;
    }

    private Route onAdmitted(@Nullable Lease picked, @Nullable Throwable fault, long parseNanos) {
        if (closed) {
            throw new CancellationException("the request ended before its pick");
        }
        if (picked == null) {
            throw new CompletionException(explained(Objects.requireNonNull(fault)));
        }
        books().progress.onTenant(Objects.requireNonNull(ticket).tenant());
        ticket = ticket.isEvictable() ? ticket : null;
        books().record.onRouted(picked.picks().get(0), parseNanos, picked.pickNanos());
        return routeOf(picked);
    }

    /** The client's answer for a failure to pick; or the failure itself, if it is a fault. */
    private Throwable explained(Throwable failure) {
        Throwable cause = Rejection.unwrapped(failure);
        if (cause instanceof NoEndpointException none) {
            books().record.onUnschedulable();
            return Rejection.of(none);
        }
        if (cause instanceof Refusal refusal) {
            books().record.onUnschedulable();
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
            Lease next = pool().scheduler().reschedule(Objects.requireNonNull(lease), keepsStages, subset, again);
            explainer = again;
            books().trace.onRetried(why);
            return routeOf(next);
        } catch (NoEndpointException | Refusal e) {
            return null;
        }
    }

    private Route routeOf(Lease picked) {
        lease = picked;
        memory.set(fixedBytes + picked.heapBytes());
        response = new ResponseFollower(
                picked,
                sight.relaysBody() ? expected : expected.withoutRewrite(),
                books().progress,
                books().record,
                entrance.clock());
        if (api == Api.RESPONSES && !picked.request().handling().isRepeatable()) {
            response.whenStored(id -> pool().lessons().onStored(id, picked.holder()));
        }
        LOG.atDebug()
                .addKeyValue("requestId", requestId)
                .addKeyValue("model", picked.request().model())
                .addKeyValue("promptTokens", picked.request().prompt().tokens())
                .log("routed to {}", picked.picks());
        Map<String, String> added = new HashMap<>(picked.requestHeaders());
        added.putAll(books().onPicked(picked, explainer));
        List<String> removed = new ArrayList<>(0);
        if (expected.rewrite() != null) {
            // The client's model name could not be put back into a compressed response.
            removed.add("accept-encoding");
        }
        if (wasInflated) {
            removed.add("content-encoding");
        }
        return Route.of(picked, added, removed, bodyChanged, explainer.totals());
    }

    /** Counts the rejection and ends the exchange. */
    public void onRejected(Rejection rejection) {
        if (books != null) {
            books.record.onError(rejection.code());
            books.progress.onStatus(rejection.status());
        }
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
        if (response != null && headers.isEncoded()) {
            fixedBytes += INFLATER_BYTES;
            memory.set(memory.bytes() + INFLATER_BYTES);
        }
        boolean mayChange = response != null && response.onHeaders(headers, gateway);
        if (headers.number(":status") == 404) {
            var unused = onNotFound();
        }
        return mayChange;
    }

    /** The engine has answered 404. Says whether that was for an adapter which another engine has. */
    public boolean onNotFound() {
        if (lease == null || lease.request().model().isEmpty()) {
            return false;
        }
        pool().lessons().onModelNotFound();
        return lease.onNotFound();
    }

    /** Whether the gateway wants the usage and all of it has come, so that the exchange should end before the client can leave. */
    public boolean hasUsageToReport() {
        return response != null && response.isOver() && pool().usage().tellsGateway();
    }

    /** What the gateway is to be told of the usage, by namespace. It is given once, after the end. */
    public Map<String, Map<String, Object>> takeUsageMetadata() {
        Map<String, Map<String, Object>> taken = usageMetadata;
        usageMetadata = Map.of();
        return taken;
    }

    /** What flow control and the plugins add to the response. */
    public Map<String, String> addedResponseHeaders() {
        return response == null || flow == null ? Map.of() : flow.addedTo(response.addedHeaders());
    }

    /** Gives the bytes to pass on. */
    public ByteString onResponseChunk(ByteString chunk) {
        return chunk.isEmpty() || response == null ? chunk : response.onChunk(chunk);
    }

    /** Whether the response's first output is still to come. */
    public boolean awaitsFirstOutput() {
        return response != null && !books().progress.hasOutput();
    }

    /** The gateway has logged the end of a response whose later chunks it did not show. That ends the exchange. */
    public void onLogged(LoggedEnd logged) {
        if (response == null || response.isOver()) {
            close();
        } else {
            end(response.onLogged(logged));
        }
    }

    /**
     * The response is complete, which ends the exchange. Gives any bytes that are still to be passed on.
     *
     * @param seesBody false if the gateway has not shown the end of the body
     */
    public ByteString onResponseEnd(boolean seesBody) {
        ResponseFollower ended = response;
        if (ended == null || lease == null) {
            close();
            return ByteString.EMPTY;
        }
        end(ended.onEnd(seesBody || ended.isOver()));
        return ended.heldBack();
    }

    private void end(ResponseFollower.End end) {
        Usage usage = end.usage();
        if (usage != null && usage.promptTokens() > 0 && lease != null && countsPromptOnce(lease.request())) {
            reportedTokens.complete(usage.promptTokens());
        }
        end(end.ending(), usage, end.error());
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

    public boolean isClosed() {
        return closed;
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
        body.release();
        memory.close();
        if (response != null) {
            response.close();
            response = null;
        }
        if (closed) {
            return;
        }
        closed = true;
        Books own = books;
        if (own == null) {
            return;
        }
        // A ticket that is still queued could be picked for, and explained, on another thread.
        if (ticket != null && lease == null) {
            own.pool.admission().cancel(ticket);
            own.progress.onTenant(ticket.tenant());
        }
        lease = null;
        usageMetadata =
                own.finish(ending, usage, error, explainer, entrance.clock().nanos());
        if (ticket != null) {
            own.pool.admission().onEnded(ticket);
            ticket = null;
        }
    }
}
