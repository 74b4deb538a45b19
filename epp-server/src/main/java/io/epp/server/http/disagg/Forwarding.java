package io.epp.server.http.disagg;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.datastore.Health.Outcome;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.scheduling.api.Stage;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.Dialect;
import io.epp.server.body.request.JsonObject;
import io.epp.server.http.Call;
import io.epp.server.http.Leg;
import io.epp.server.http.Proxy;
import io.epp.server.http.ProxyEvent;
import io.epp.server.http.Reply;
import io.epp.server.http.Target;
import io.epp.server.http.WholeAnswer;
import io.epp.server.request.Blame;
import io.epp.server.request.HeldBody;
import io.epp.server.request.PrefillReport;
import io.epp.server.request.Rejection;
import io.epp.server.request.Rejection.Reason;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponseStatus;
import java.time.Duration;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** Runs a request's legs: any encoders, and then decode alone, or prefill and decode in the order that the {@link Connector} chooses. */
final class Forwarding implements Call {
    private static final Duration PREFILL_DRAIN = Duration.ofSeconds(30);

    private final Forwarder forwarder;
    private final Proxy proxy;
    private final HttpRequest request;
    private final Reply reply;
    private final Routing routing;

    /** Both are dropped with the body, once no leg can be sent again. */
    private @Nullable Plan plan;

    private @Nullable JsonObject original;

    private @Nullable Encoding encoding;

    /** What the encode stage adds to the body of each later leg. */
    private Map<String, ByteString> encoded = Map.of();

    private @Nullable Leg prefill;
    private @Nullable Leg decode;
    private @Nullable Relay relay;
    private int unsentLegs;
    private boolean isWaiting;

    /** Set once a prefill has run, so that trying another decode endpoint does not repeat it. */
    private @Nullable Runnable resendDecode;

    Forwarding(Forwarder forwarder, HttpRequest request, Reply reply, Routing routing) {
        this.forwarder = forwarder;
        proxy = forwarder.proxy();
        this.request = request;
        this.reply = reply;
        this.routing = routing;
    }

    @Override
    public void append(ByteString chunk) throws Rejection {
        routing.body().append(chunk);
    }

    @Override
    public void awaitRest() {
        routing.body()
                .awaitRest(
                        reply.loop(),
                        stalled -> reply.attempt(() -> {
                            throw stalled;
                        }));
    }

    @Override
    public void start() throws Rejection {
        routing.body().onComplete();
        then(routing.plan(reply.loop()), this::begin);
    }

    /** Media are encoded once, however often the later stages are tried. */
    private void begin(Plan first) throws Rejection {
        LegSettings settings = forwarder.settings();
        forwarder.observer().onPlanned(first);
        boolean lacksEncoding = !first.encoders().isEmpty() && settings.encoderCache() == null;
        if (lacksEncoding || (first.source() != null && !settings.pullsFromPeers())) {
            proxy.report(
                    ProxyEvent.STAGE_IGNORED,
                    lacksEncoding
                            ? "the picker names encoders, which are not used without --ec-connector"
                            : "the picker names a peer's cache, which is not used without --enable-p2p-pull");
        }
        if (first.encoders().isEmpty() || lacksEncoding || first.api() != Api.CHAT_COMPLETIONS) {
            run(first);
            return;
        }
        encoding = new Encoding(this, first, fields -> {
            encoded = fields;
            encoding = null;
            run(first);
        });
        encoding.start(routing.body());
    }

    /** The hand-over's parameters that make the leg which computes the prompt pull it from a peer; none if there is no such peer. */
    Map<String, Object> pull() {
        Target source = requireNonNull(plan).source();
        return source == null || !forwarder.settings().pullsFromPeers()
                ? Map.of()
                : Map.of(
                        "remote_kv_source",
                        forwarder
                                .settings()
                                .peerParameters(source, UUID.randomUUID().toString()));
    }

    /** A step that takes the result of earlier work. */
    interface Next<T> {
        void run(T result) throws Rejection;
    }

    /** Does work whose time grows with the body, off the loop if that is large, and then the next step on the loop. */
    <T> void withBody(HeldBody.Task<T> work, Next<T> next) {
        then(routing.body().work(work, reply.loop()), next);
    }

    @SuppressWarnings("FutureReturnValueIgnored")
    private <T> void then(CompletableFuture<T> result, Next<T> next) {
        isWaiting = true;
        result.whenComplete((made, fault) -> reply.attempt(() -> {
            isWaiting = false;
            next.run(Rejection.valueOf(result));
        }));
    }

    private void run(Plan next) throws Rejection {
        plan = next;
        routing.whenStuck(address -> reply.loop().execute(() -> reply.attempt(() -> onStuck(address))));
        if (resendDecode != null) {
            next.headers().remove("accept-encoding");
            resendDecode.run();
            return;
        }
        cancelLegs();
        Target prefiller = next.prefill();
        if (prefiller == null) {
            Map<String, Object> pull = pull();
            runWhole(
                    next.decode(),
                    LegBodies.appended(
                            routing.body().content(),
                            pull.isEmpty() ? Map.of() : Map.of(LegBodies.TRANSFER, LegBodies.jsonOf(pull))));
            return;
        }
        original = null;
        withBody(() -> forwarder.readForSplit(routing.body(), next.api()), read -> split(next, prefiller, read));
    }

    private void split(Plan next, Target prefiller, Forwarder.SplitBody read) throws Rejection {
        Connector connector = forwarder.connector();
        JsonObject body = read.object();
        SplitObstacle obstacle = read.obstacle();
        if (obstacle != null && connector.dialect() == Dialect.SGLANG) {
            throw new Rejection(Reason.BAD_REQUEST, obstacle.refusal());
        }
        if (obstacle != null) {
            forwarder.skippedSplits().add(obstacle);
            withBody(() -> LegBodies.forDecode(body, null), whole -> runWhole(next.decode(), whole));
            return;
        }
        original = body;
        proxy.events().add(ProxyEvent.SPLIT);
        // Both answers are read here.
        next.headers().remove("accept-encoding");
        connector.runLegs(this, prefiller, next.api(), body);
    }

    void sendPrefill(Target target, ByteString body, Leg.Listener listener) {
        routing.onPrefill(PrefillReport.RUNNING);
        prefill = send(Stage.PREFILL, target, requireNonNull(plan).headers(), body, listener);
    }

    /** Sends the same body to prefill and to decode. The listener must call {@link #onLegSent}. */
    void sendBoth(Target prefiller, ByteString body, Leg.Listener listener) {
        Target decoder = requireNonNull(plan).decode();
        unsentLegs = 2;
        sendPrefill(prefiller, body, listener);
        decode = send(decoder, body, new Decode(decoder.address(), Relay.NO_FIGURE));
    }

    /** Whether the client has been sent a status. */
    boolean hasBegun() {
        return relay != null && relay.hasBegun();
    }

    /** Whether decode has given more than keep-alives. */
    boolean hasOutput() {
        return relay != null && relay.hasOutput();
    }

    void report(ProxyEvent event, String message) {
        proxy.report(event, message);
    }

    private void runWhole(Target target, ByteString body) {
        unsentLegs = 1;
        decode = send(target, body, new Decode(target.address(), Relay.NO_FIGURE));
    }

    private Leg send(Target target, ByteString body, Leg.Listener listener) {
        return send(Stage.DECODE, target, requireNonNull(plan).headers(), body, listener);
    }

    Leg send(String stage, Target target, HttpHeaders headers, ByteString body, Leg.Listener listener) {
        return new Leg(
                proxy,
                reply,
                request,
                target,
                headers,
                LegBodies.appended(body, encoded),
                new TimedLeg(stage, listener, forwarder.observer()));
    }

    void decodeAfterPrefill(@Nullable JsonObject transfer, long cachedTokens) {
        resendDecode = () -> {
            // The new pick may be the endpoint that did the prefill, and it must not fetch blocks from itself.
            if (requireNonNull(plan).prefill() == null) {
                decodeAlone();
            } else {
                sendDecode(transfer, cachedTokens);
            }
        };
        sendDecode(transfer, cachedTokens);
    }

    /** Decode computes the prompt itself. If it cannot be reached, the request is planned anew. */
    void decodeAlone() {
        resendDecode = null;
        sendDecode(null, Relay.NO_FIGURE);
    }

    private void sendDecode(@Nullable JsonObject transfer, long cachedTokens) {
        Target target = requireNonNull(plan).decode();
        JsonObject body = requireNonNull(original);
        unsentLegs = 1;
        withBody(
                () -> LegBodies.forDecode(body, transfer),
                leg -> decode = send(target, leg, new Decode(target.address(), cachedTokens)));
    }

    Forwarder forwarder() {
        return forwarder;
    }

    Reply reply() {
        return reply;
    }

    void onLegSent() {
        // A decode engine that has the request may use up the hand-over, so a retry must prefill again.
        resendDecode = null;
        if (--unsentLegs == 0 && (hasBegun() || !routing.mayRetry())) {
            dropBody();
        }
    }

    private void onBegun() {
        if (unsentLegs == 0) {
            dropBody();
        }
    }

    private void dropBody() {
        plan = null;
        original = null;
        routing.releaseBody();
    }

    /** @param isFinal whether the client will be given that leg's failure, unless another plan takes over */
    void onPrefillEnded(@Nullable Outcome outcome, boolean isFinal) {
        routing.onPrefill(new PrefillReport(outcome, isFinal));
    }

    /** The client will be given that failure, which says nothing of the later stages. */
    void onEncoderFailed(Address encoder, Outcome outcome) {
        routing.onPrefill(new PrefillReport(null, true, new PrefillReport.FailedEncoder(encoder, outcome)));
    }

    /** Says whether another plan has taken over. */
    boolean retried(Address failed, Outcome outcome) throws Rejection {
        Plan other = plan == null || hasBegun() ? null : routing.planWithout(failed, outcome, resendDecode != null);
        if (other != null) {
            run(other);
        }
        return other != null;
    }

    /** Counts and logs a leg that got no whole answer, and says what that shows. */
    Outcome outcomeOf(Address engine, boolean reached, String cause) {
        if (reached) {
            proxy.report(ProxyEvent.BROKEN_OFF, "the engine at " + engine + " did not finish an answer: " + cause);
            return Outcome.BROKEN_OFF;
        }
        proxy.report(ProxyEvent.UNREACHABLE, "cannot connect to the engine at " + engine + ": " + cause);
        return Outcome.UNREACHABLE;
    }

    /** The news may be of an earlier plan. */
    private void onStuck(Address engine) throws Rejection {
        if (plan != null
                && !isWaiting
                && (plan.decode().address().equals(engine)
                        || (plan.prefill() != null && plan.prefill().address().equals(engine)))) {
            resendDecode = null;
            var unused = retried(engine, Outcome.STALLED);
        }
    }

    void relayPrefill(WholeAnswer answer) {
        cancelLegs();
        var own = new Relay(
                reply,
                routing,
                HttpResponseStatus.valueOf(answer.status),
                answer.headers,
                Relay.NO_FIGURE,
                this::onBegun);
        own.pass(answer.body());
        own.end();
    }

    private final class Decode implements Leg.Listener {
        private final Address address;
        private final long cachedTokens;

        Decode(Address address, long cachedTokens) {
            this.address = address;
            this.cachedTokens = cachedTokens;
        }

        @Override
        public void onSent() {
            onLegSent();
        }

        /**
         * An engine that streams says 200 before any work. The status therefore waits for a first byte in a split request, and
         * for the first output in one that could still be run elsewhere.
         */
        @Override
        public void onHead(HttpResponseStatus status, HttpHeaders headers) throws Rejection {
            Outcome refusal = Blame.ofStatus(status.code());
            if (refusal != null && failedOver(refusal)) {
                return;
            }
            if (status.code() == 404 && routing.onNotFound()) {
                resendDecode = null;
                // Like a busy engine, it has done no work.
                if (retried(address, Outcome.BUSY)) {
                    return;
                }
            }
            relay = new Relay(reply, routing, status, headers, cachedTokens, Forwarding.this::onBegun);
            if (relay.isSuccess() && plan != null && routing.mayRetry() && routing.isRepeatable()) {
                relay.holdUntilOutput();
            } else if (prefill == null) {
                relay.begin();
            }
        }

        @Override
        public void onChunk(ByteString chunk) throws Rejection {
            Relay answer = requireNonNull(relay);
            Outcome failure = answer.watch(chunk, prefill != null);
            if (failure == null || !failedOver(failure)) {
                answer.pass(chunk);
            }
        }

        @Override
        public void onEnd() throws Rejection {
            Relay answer = requireNonNull(relay);
            if (answer.endsTooEarly() && failedOver(Outcome.BROKEN_OFF)) {
                return;
            }
            if (prefill != null && answer.isSuccess()) {
                prefill.cancelAfter(PREFILL_DRAIN);
                prefill = null;
            }
            answer.end();
        }

        @Override
        public void onFailure(boolean reached, String cause) throws Rejection {
            if (!failedOver(outcomeOf(address, reached, cause))) {
                throw reached
                        ? new Rejection(Reason.BAD_GATEWAY, "the engine did not answer: " + cause)
                        : new Rejection(Reason.UNREACHABLE, "cannot connect to the engine at " + address);
            }
        }

        /** Blames the engine, and says whether another plan has taken over. */
        private boolean failedOver(Outcome outcome) throws Rejection {
            routing.onDecodeFailed(outcome);
            if (outcome != Outcome.UNREACHABLE) {
                resendDecode = null;
            }
            return retried(address, outcome);
        }
    }

    @Override
    public void onWritability(boolean writable) {
        if (decode != null) {
            decode.setReading(writable);
        }
    }

    @Override
    public void onRejected(Rejection rejection) {
        routing.onRejected(rejection);
    }

    @Override
    public void close() {
        cancelLegs();
        routing.close();
    }

    private void cancelLegs() {
        if (encoding != null) {
            encoding.cancel();
        }
        if (prefill != null) {
            prefill.cancel();
        }
        if (decode != null) {
            decode.cancel();
        }
        if (relay != null) {
            relay.discard();
        }
        prefill = null;
        decode = null;
        relay = null;
    }
}
