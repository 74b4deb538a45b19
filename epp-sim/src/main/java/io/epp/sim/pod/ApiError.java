package io.epp.sim.pod;

import io.netty.handler.codec.http.HttpResponseStatus;
import org.jspecify.annotations.Nullable;
import tools.jackson.databind.node.JsonNodeFactory;

/** A refused request, in the shape that vLLM gives one. */
final class ApiError extends Exception {
    private final HttpResponseStatus status;
    private final @Nullable String param;

    ApiError(HttpResponseStatus status, @Nullable String param, String message) {
        super(message, null, false, false);
        this.status = status;
        this.param = param;
    }

    static ApiError badRequest(@Nullable String param, String message) {
        return new ApiError(HttpResponseStatus.BAD_REQUEST, param, message);
    }

    static ApiError engineDead() {
        return new ApiError(
                HttpResponseStatus.INTERNAL_SERVER_ERROR,
                null,
                "The engine has died: a decode leg needed more blocks than its kv_transfer_params named.");
    }

    static ApiError simulatedFailure() {
        return new ApiError(HttpResponseStatus.INTERNAL_SERVER_ERROR, null, "The engine was told to fail.");
    }

    static ApiError busy() {
        return new ApiError(
                HttpResponseStatus.SERVICE_UNAVAILABLE, null, "The engine is busy and accepts no new requests.");
    }

    HttpResponseStatus status() {
        return status;
    }

    String toJson() {
        var body = JsonNodeFactory.instance.objectNode();
        body.putObject("error")
                .put("message", getMessage())
                .put("type", type())
                .put("param", param)
                .put("code", status.code());
        return body.toString();
    }

    String toAnthropicJson() {
        return toAnthropicJson(type());
    }

    String toAnthropicJson(String type) {
        var body = JsonNodeFactory.instance.objectNode().put("type", "error");
        body.putObject("error").put("type", type).put("message", getMessage());
        return body.toString();
    }

    private String type() {
        return switch (status.code()) {
            case 403 -> "PermissionDeniedError";
            case 500 -> "InternalServerError";
            case 503 -> status.reasonPhrase();
            default -> status.reasonPhrase().replace(" ", "") + "Error";
        };
    }
}
