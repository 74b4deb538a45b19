package io.epp.server.request;

import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.admission.Overloaded;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.RequestSummary;
import io.epp.server.body.request.Api;
import io.epp.server.memory.RequestMemory;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import tools.jackson.core.io.JsonStringEncoder;

/** The picker's own answer to a request that it will not route. The message never quotes the body. */
public final class Rejection extends Exception {
    /** Each cause, with its status, the Go pickers' error code, and the dropped-reason header's value. */
    public enum Reason {
        BAD_REQUEST(400, "BadRequest", "rejected-bad-request"),
        FORBIDDEN(403, "Forbidden", "rejected-not-in-pool"),
        UNKNOWN_MODEL(404, "ModelNotFound", "rejected-unknown-model"),
        UPLOAD_STALLED(408, "RequestTimeout", "rejected-upload-stalled"),
        NOT_CACHED(412, "PreconditionFailed", "rejected-not-cached"),
        TOO_LARGE(413, "PayloadTooLarge", "rejected-too-large"),
        UNSUPPORTED_ENCODING(415, "UnsupportedMediaType", "rejected-bad-request"),
        EVICTED(429, "ResourceExhausted", "evicted"),
        SATURATED(429, "ResourceExhausted", "rejected-saturated"),
        EXPIRED(429, "ResourceExhausted", "rejected-ttl-expired"),
        GATEWAY_MISCONFIGURED(500, "Internal", "rejected-gateway-config"),
        INTERNAL(500, "Internal", "rejected-internal-error"),
        BAD_GATEWAY(502, "BadGateway", "engine-failed"),
        UNREACHABLE(503, "ServiceUnavailable", "engine-unreachable"),
        NO_ENDPOINTS(503, "ServiceUnavailable", "rejected-no-endpoints"),
        SHUTTING_DOWN(503, "ServiceUnavailable", "rejected-shutting-down"),
        OUT_OF_MEMORY(503, "ServiceUnavailable", "rejected-saturated");

        private final int status;
        private final String code;
        final String dropped;

        Reason(int status, String code, String dropped) {
            this.status = status;
            this.code = code;
            this.dropped = dropped;
        }
    }

    private final Reason reason;
    private final long retryAfterSeconds;

    public Rejection(Reason reason, String message) {
        this(reason, message, 1);
    }

    private Rejection(Reason reason, String message, long retryAfterSeconds) {
        super(message, null, false, false);
        this.reason = reason;
        this.retryAfterSeconds = retryAfterSeconds;
    }

    /** Gives the hold that size, or else refuses the request. */
    public static void ifNoRoom(RequestMemory.Hold hold, long size) throws Rejection {
        if (!hold.tryResize(size)) {
            throw forWantOf(hold);
        }
    }

    public static Rejection forWantOf(RequestMemory.Hold hold) {
        return new Rejection(Reason.OUT_OF_MEMORY, hold.shortage());
    }

    /** Runs the task now, and gives its value or its rejection as a future. */
    static <T> CompletableFuture<T> attempt(HeldBody.Task<T> task) {
        try {
            return CompletableFuture.completedFuture(task.run());
        } catch (Rejection rejection) {
            return CompletableFuture.failedFuture(rejection);
        }
    }

    /** The cause of a future's failure, without the wrapping that its stages add. */
    static Throwable unwrapped(Throwable failure) {
        return failure instanceof CompletionException && failure.getCause() != null ? failure.getCause() : failure;
    }

    /** The value of a future that is complete. Its failure is thrown as what it is: a rejection, or a fault. */
    public static <T> T valueOf(CompletableFuture<T> complete) throws Rejection {
        try {
            return complete.join();
        } catch (CompletionException e) {
            Throwable cause = unwrapped(e);
            if (cause instanceof Rejection rejection) {
                throw rejection;
            }
            throw cause instanceof RuntimeException fault ? fault : e;
        }
    }

    RequestSummary.Ending ending() {
        return reason == Reason.BAD_GATEWAY || reason == Reason.UNREACHABLE
                ? RequestSummary.Ending.ENGINE_FAILED
                : RequestSummary.Ending.REFUSED;
    }

    static Rejection of(NoEndpointException e) {
        return new Rejection(
                e.why() == NoEndpointException.Cause.FILTERED_OUT ? Reason.SATURATED : Reason.NO_ENDPOINTS,
                "no endpoint can serve the request: " + e.getMessage());
    }

    static Rejection of(Refusal e) {
        Reason reason = switch (e.kind()) {
            case BAD_REQUEST -> Reason.BAD_REQUEST;
            case OVERLOADED -> Reason.SATURATED;
            case NOT_CACHED -> Reason.NOT_CACHED;
            case UNAVAILABLE -> Reason.NO_ENDPOINTS;
        };
        return new Rejection(
                reason,
                String.valueOf(e.getMessage()),
                Math.max(1, e.retryAfter().toSeconds()));
    }

    static Rejection of(Overloaded e) {
        Reason reason = switch (e.kind()) {
            case SATURATED -> Reason.SATURATED;
            case SHUTTING_DOWN -> Reason.SHUTTING_DOWN;
            case EXPIRED -> Reason.EXPIRED;
            case NO_ENDPOINTS -> Reason.NO_ENDPOINTS;
        };
        return new Rejection(reason, String.valueOf(e.getMessage()));
    }

    public int status() {
        return reason.status;
    }

    public String code() {
        return reason.code;
    }

    public Map<String, String> headers() {
        Map<String, String> headers = new LinkedHashMap<>();
        headers.put("content-type", "application/json");
        headers.put(Headers.DROPPED_REASON, reason.dropped);
        if (reason == Reason.OUT_OF_MEMORY || reason == Reason.SHUTTING_DOWN || status() == 429) {
            headers.put("retry-after", Long.toString(retryAfterSeconds));
        }
        return headers;
    }

    /** An error object in the form that the clients of that API read. */
    public String json(Api api) {
        var json =
                new StringBuilder(api.isAnthropic() ? "{\"type\":\"error\"," : "{").append("\"error\":{\"message\":\"");
        JsonStringEncoder.getInstance().quoteAsString(String.valueOf(getMessage()), json);
        return json + "\",\"type\":\"" + typeOn(api) + "\",\"param\":null,\"code\":\"" + code() + "\"}}";
    }

    private String typeOn(Api api) {
        if (status() == 429) {
            return "rate_limit_error";
        }
        if (!api.isAnthropic()) {
            return status() < 500 ? "invalid_request_error" : "server_error";
        }
        return switch (status()) {
            case 400 -> "invalid_request_error";
            case 403 -> "permission_error";
            case 404 -> "not_found_error";
            case 413 -> "request_too_large";
            default -> "api_error";
        };
    }
}
