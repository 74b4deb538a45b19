package io.epp.server.routing;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.Scheduler.Lease;
import io.epp.scheduling.api.Request;
import io.epp.server.body.Api;
import io.epp.server.body.BadBodyException;
import io.epp.server.body.UsageReader;
import io.epp.server.metrics.RequestRecord;
import io.epp.server.routing.Rejection.Reason;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** One request and its response. It owns the body's memory and the lease until closed. For one thread. */
public final class Exchange implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Exchange.class);

    private final Router router;
    private final Api api;
    private final String requestId;
    private final long declaredLength;
    private final boolean wantsBody;
    private final HeldBody body;
    private final RequestRecord record;
    private boolean streaming;
    private boolean bodyHasBegun;
    private @Nullable Lease lease;
    private @Nullable UsageReader usage;

    Exchange(Router router, Headers headers) {
        this.router = router;
        api = Api.of(headers.path());
        requestId = headers.get(Headers.REQUEST_ID).isEmpty() ? newRequestId() : headers.get(Headers.REQUEST_ID);
        declaredLength = headers.number("content-length");
        wantsBody = isWorthReading(api, headers);
        body = new HeldBody(router.limits(), declaredLength);
        record = router.metrics().begin(headers.fairnessId());
    }

    /** Uploads, compressed bodies and upgraded connections cannot inform the pick, and may never end. */
    private static boolean isWorthReading(Api api, Headers headers) {
        String encoding = headers.get("content-encoding");
        String type = headers.get("content-type");
        return (api != Api.UNKNOWN || type.contains("json"))
                && !type.startsWith("multipart/")
                && (encoding.isEmpty() || encoding.equalsIgnoreCase("identity"))
                && !headers.get("upgrade").equalsIgnoreCase("websocket");
    }

    private static String newRequestId() {
        var random = ThreadLocalRandom.current();
        long version4 = (random.nextLong() & ~0xF000L) | 0x4000L;
        return new UUID(version4, (random.nextLong() >>> 2) | Long.MIN_VALUE).toString();
    }

    /** The client's, or a new one. Not unique, so nothing is keyed by it. */
    public String requestId() {
        return requestId;
    }

    /** Whether to collect the body before the pick. */
    public boolean wantsBody() {
        return wantsBody;
    }

    /** Refuses a body that is declared too large before any of it is held. */
    public void checkDeclaredLength() throws Rejection {
        router.limits().checkSize(declaredLength);
    }

    /** For a body that will come as one message, which the transport holds before it can be counted. */
    public void reserveDeclaredLength() throws Rejection {
        body.reserve(declaredLength);
    }

    public void appendBody(ByteString chunk) throws Rejection {
        body.append(chunk);
    }

    /** The bytes collected, exactly as they came. They count as held until {@link #releaseBody}. */
    public ByteString body() {
        return UnsafeByteOperations.unsafeWrap(body.bytes());
    }

    public void releaseBody() {
        body.release();
    }

    /**
     * Picks the destination, then any fallbacks.
     *
     * @param bodyIsWhole false to pick by load alone
     */
    public List<Endpoint> route(boolean bodyIsWhole, @Nullable Predicate<Endpoint> subset) throws Rejection {
        long start = router.clock().nanos();
        byte[] bytes = body.bytes();
        Request request = bodyIsWhole && wantsBody && bytes.length > 0 ? parse(bytes) : Request.OPAQUE;
        streaming = request.streaming();
        record.onParsed(request, bodyIsWhole ? bytes.length : declaredLength);
        long scheduling = router.clock().nanos();
        try {
            Lease picked = router.scheduler().schedule(request, subset);
            lease = picked;
            record.onRouted(picked.picks().get(0), start, scheduling);
            LOG.atDebug()
                    .addKeyValue("requestId", requestId)
                    .addKeyValue("model", request.model())
                    .addKeyValue("promptTokens", request.prompt().tokens())
                    .log("routed to {}", picked.picks());
            return picked.picks();
        } catch (NoEndpointException e) {
            record.onUnschedulable();
            Reason reason =
                    e.why() == NoEndpointException.Cause.FILTERED_OUT ? Reason.FILTERED_OUT : Reason.NO_ENDPOINTS;
            throw new Rejection(reason, "no endpoint can serve the request: " + e.getMessage());
        }
    }

    private Request parse(byte[] bytes) throws Rejection {
        try {
            return router.parser().read(api, bytes).request();
        } catch (BadBodyException e) {
            throw new Rejection(Reason.BAD_REQUEST, String.valueOf(e.getMessage()));
        }
    }

    /** Counts the rejection and ends the exchange. */
    public void onRejected(Rejection rejection) {
        record.onError(rejection.code());
        LOG.atDebug()
                .addKeyValue("requestId", requestId)
                .log("refused with {}: {}", rejection.status(), rejection.getMessage());
        close();
    }

    /** The gateway says which endpoint answered, which may be a fallback. */
    public void onServedBy(Predicate<Endpoint> served) {
        if (lease != null) {
            lease.servedBy(served);
        }
    }

    public void onResponseHeaders(Headers response) {
        record.onResponseStatus(response.number(":status"));
        usage = UsageReader.of(response.get("content-type"), response.get("content-encoding"), streaming);
    }

    public void onResponseChunk(ByteString chunk) {
        if (chunk.isEmpty() || lease == null) {
            return;
        }
        long start = router.clock().nanos();
        if (!bodyHasBegun) {
            bodyHasBegun = true;
            lease.onFirstChunk();
        }
        if (usage == null) {
            // The gateway was told not to send response headers.
            usage = UsageReader.of("", "", streaming);
        }
        usage.accept(chunk);
        record.onResponseChunk(chunk.size(), start);
    }

    /** The response is complete, which ends the exchange. */
    public void onResponseEnd() {
        if (lease != null) {
            UsageReader reader = usage;
            usage = null;
            record.onCompleted(reader == null ? null : reader.finish(), reader != null && reader.failed());
        }
        close();
    }

    /** Frees everything, however far the exchange got. Closing again does nothing. */
    @Override
    public void close() {
        body.release();
        if (usage != null) {
            usage.finish();
            usage = null;
        }
        if (lease != null) {
            lease.close();
            lease = null;
            record.onReleased();
        }
    }
}
