package io.epp.server.proxy;

import static java.util.Objects.requireNonNull;

import com.google.protobuf.ByteString;
import io.epp.datastore.Address;
import io.epp.scheduling.api.SplitObstacle;
import io.epp.server.body.BadBodyException;
import io.epp.server.body.JsonObject;
import io.epp.server.body.SplitGuard;
import io.epp.server.body.Usage;
import io.epp.server.body.UsageReader;
import io.epp.server.routing.Rejection;
import io.epp.server.routing.Rejection.Reason;
import io.netty.handler.codec.http.HttpHeaders;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponseStatus;
import java.time.Duration;
import java.util.concurrent.ThreadLocalRandom;
import org.jspecify.annotations.Nullable;

/**
 * Runs a request's one or two legs.
 *
 * <pre>
 * whole                  decode
 * NIXL, shared storage   prefill, then decode; decode alone if prefill is down
 * SGLang                 both at once, since each waits for the other
 * </pre>
 */
final class Forwarding implements Call {
    private static final Duration PREFILL_DRAIN = Duration.ofSeconds(30);
    private static final long NO_FIGURE = -1;

    private final Proxy proxy;
    private final HttpRequest request;
    private final Reply reply;
    private final Routing routing;

    /** Both are dropped once the legs are sent, because they hold the body. */
    private @Nullable Plan plan;

    private @Nullable JsonObject original;

    private @Nullable Leg prefill;
    private @Nullable Leg decode;
    private @Nullable Relay relay;
    private int unsentLegs;

    /** Set once a prefill has run, so that trying another decode endpoint does not repeat it. */
    private @Nullable Runnable resendDecode;

    Forwarding(Proxy proxy, HttpRequest request, Reply reply, Routing routing) {
        this.proxy = proxy;
        this.request = request;
        this.reply = reply;
        this.routing = routing;
    }

    @Override
    public void append(ByteString chunk) throws Rejection {
        routing.append(chunk);
    }

    @Override
    @SuppressWarnings("FutureReturnValueIgnored")
    public void start() throws Rejection {
        routing.prepare().whenCompleteAsync((unused, fault) -> reply.attempt(() -> run(routing.plan())), reply.loop());
    }

    private void run(Plan next) throws Rejection {
        plan = next;
        if (resendDecode != null) {
            next.headers().remove("accept-encoding");
            resendDecode.run();
            return;
        }
        cancelLegs();
        Target prefiller = next.prefill();
        if (prefiller == null) {
            runWhole(next.decode(), next.body());
            return;
        }
        JsonObject body = objectOf(next.body(), Reason.BAD_REQUEST, "the request body is not a JSON object");
        if (Connector.namesPeer(body)) {
            proxy.reportPeers();
        }
        Connector connector = proxy.settings.connector();
        // Other pickers send the sidecar requests, and do not look for these.
        SplitObstacle obstacle = SplitGuard.obstacleIn(body.fields(), next.api(), connector.dialect());
        if (obstacle != null && connector == Connector.SGLANG) {
            throw new Rejection(Reason.BAD_REQUEST, obstacle.refusal());
        }
        if (obstacle != null) {
            proxy.skippedSplits.add(obstacle);
            runWhole(next.decode(), Connector.decodeBody(body, null));
            return;
        }
        original = body;
        proxy.events().add(ProxyEvent.SPLIT);
        // Both answers are read here.
        next.headers().remove("accept-encoding");
        if (connector == Connector.SGLANG) {
            Target aimed = Connector.sglangPrefill(prefiller, next.api());
            long room = ThreadLocalRandom.current().nextLong(Long.MAX_VALUE - SplitGuard.MAX_SGLANG_BATCH);
            ByteString both = Connector.bootstrapBody(body, next.api(), aimed, proxy.settings.bootstrapPort(), room);
            unsentLegs = 2;
            prefill = send(aimed, both, new ConcurrentPrefill(aimed.address()));
            decode = send(next.decode(), both, new Decode(next.decode().address(), NO_FIGURE));
        } else {
            prefill = send(prefiller, connector.prefillBody(body, next.api()), new EarlierPrefill(prefiller.address()));
        }
    }

    private void runWhole(Target target, ByteString body) {
        unsentLegs = 1;
        decode = send(target, body, new Decode(target.address(), NO_FIGURE));
    }

    private Leg send(Target target, ByteString body, Leg.Listener listener) {
        return new Leg(proxy, reply, request, target, requireNonNull(plan).headers(), body, listener);
    }

    private void decodeAfterPrefill(@Nullable JsonObject transfer, long cachedTokens) {
        resendDecode = () -> decodeAfterPrefill(transfer, cachedTokens);
        Target target = requireNonNull(plan).decode();
        unsentLegs = 1;
        decode = send(
                target,
                Connector.decodeBody(requireNonNull(original), transfer),
                new Decode(target.address(), cachedTokens));
    }

    private JsonObject objectOf(ByteString json, Reason reason, String otherwise) throws Rejection {
        try {
            JsonObject object = proxy.settings.parser().object(json.toByteArray());
            if (object != null) {
                return object;
            }
        } catch (BadBodyException e) {
            throw new Rejection(reason, reason == Reason.BAD_REQUEST ? String.valueOf(e.getMessage()) : otherwise);
        }
        throw new Rejection(reason, otherwise);
    }

    private void onLegSent() {
        if (--unsentLegs == 0) {
            plan = null;
            original = null;
            resendDecode = null;
            routing.releaseBody();
        }
    }

    /** Says whether another plan has taken over. */
    private boolean retried(Address unreachable, String cause) throws Rejection {
        proxy.report(ProxyEvent.UNREACHABLE, "cannot connect to the engine at " + unreachable + ": " + cause);
        Plan other = routing.planWithout(unreachable);
        if (other != null) {
            run(other);
        }
        return other != null;
    }

    private void relayPrefill(WholeAnswer answer) {
        var own = new Relay(reply, routing, HttpResponseStatus.valueOf(answer.status), answer.headers, NO_FIGURE);
        own.pass(answer.body);
        own.end();
    }

    private final class EarlierPrefill extends WholeAnswer {
        private final Address address;

        EarlierPrefill(Address address) {
            this.address = address;
        }

        @Override
        public void onEnd() throws Rejection {
            if (isTooLarge) {
                onFailure(true, "its answer is larger than " + MAX_BYTES + " bytes");
            } else if (status / 100 == 4) {
                relayPrefill(this);
            } else if (succeeded()) {
                handOver();
            } else {
                onFailure(true, "it answered " + status);
            }
        }

        private void handOver() throws Rejection {
            JsonObject answer;
            try {
                answer = objectOf(body, Reason.BAD_GATEWAY, "the prefill engine's answer is not a JSON object");
            } catch (Rejection notJson) {
                proxy.report(ProxyEvent.PREFILL_FAILED, "prefill at " + address + " answered with no JSON object");
                throw notJson;
            }
            boolean isNixl = proxy.settings.connector() == Connector.NIXLV2;
            JsonObject transfer = isNixl ? Connector.transferOf(answer) : null;
            if (isNixl && transfer == null) {
                proxy.report(
                        ProxyEvent.NO_TRANSFER,
                        "prefill at " + address + " gave no kv_transfer_params, so decode computes the prompt again; "
                                + "check the engine's --kv-transfer-config, and --kv-connector");
                decodeAfterPrefill(null, NO_FIGURE);
                return;
            }
            UsageReader reader = UsageReader.of("application/json", "", false);
            reader.accept(body);
            Usage usage = reader.finish();
            decodeAfterPrefill(transfer, usage == null ? 0 : Math.max(0, usage.cachedTokens()));
        }

        @Override
        public void onFailure(boolean reached, String cause) throws Rejection {
            proxy.report(ProxyEvent.PREFILL_FAILED, "prefill at " + address + " failed: " + cause);
            if (reached || !retried(address, cause)) {
                decodeAfterPrefill(null, NO_FIGURE);
            }
        }
    }

    private final class ConcurrentPrefill extends WholeAnswer {
        private final Address address;

        ConcurrentPrefill(Address address) {
            this.address = address;
        }

        @Override
        public void onSent() {
            onLegSent();
        }

        @Override
        public void onChunk(ByteString chunk) {
            if (!succeeded()) {
                super.onChunk(chunk);
            }
        }

        @Override
        public void onEnd() throws Rejection {
            if (succeeded() || !stopsDecode("it answered " + status)) {
                return;
            }
            if (relay != null && relay.hasBegun()) {
                throw prefillFailed();
            }
            relayPrefill(this);
        }

        @Override
        public void onFailure(boolean reached, String cause) throws Rejection {
            if (stopsDecode(cause) && (reached || (relay != null && relay.hasBegun()) || !retried(address, cause))) {
                throw prefillFailed();
            }
        }

        private static Rejection prefillFailed() {
            return new Rejection(Reason.BAD_GATEWAY, "the prefill engine failed; the log of epp has the cause");
        }

        private boolean stopsDecode(String cause) {
            proxy.report(ProxyEvent.PREFILL_FAILED, "prefill at " + address + " failed: " + cause);
            return !isAnswering();
        }

        /** Then decode has its KV, whatever becomes of this leg. */
        private boolean isAnswering() {
            return relay != null && relay.hasOutput();
        }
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

        /** An engine that streams says 200 before it has the KV, so a split request's status waits for a first byte. */
        @Override
        public void onHead(HttpResponseStatus status, HttpHeaders headers) {
            relay = new Relay(reply, routing, status, headers, cachedTokens);
            if (prefill == null) {
                relay.begin();
            }
        }

        @Override
        public void onChunk(ByteString chunk) {
            Relay answer = requireNonNull(relay);
            if (prefill != null) {
                answer.watchForOutput(chunk);
            }
            answer.pass(chunk);
        }

        @Override
        public void onEnd() {
            Relay answer = requireNonNull(relay);
            if (prefill != null && answer.isSuccess()) {
                prefill.cancelAfter(PREFILL_DRAIN);
                prefill = null;
            }
            answer.end();
        }

        @Override
        public void onFailure(boolean reached, String cause) throws Rejection {
            if (reached) {
                proxy.report(ProxyEvent.BROKEN_OFF, "the engine at " + address + " did not finish an answer: " + cause);
                throw new Rejection(Reason.BAD_GATEWAY, "the engine did not answer: " + cause);
            }
            if (!retried(address, cause)) {
                throw new Rejection(Reason.UNREACHABLE, "cannot connect to the engine at " + address);
            }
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
        if (prefill != null) {
            prefill.cancel();
        }
        if (decode != null) {
            decode.cancel();
        }
        prefill = null;
        decode = null;
        relay = null;
    }
}
