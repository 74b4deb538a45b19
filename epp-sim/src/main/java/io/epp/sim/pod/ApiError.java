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

    HttpResponseStatus status() {
        return status;
    }

    String toJson() {
        var body = JsonNodeFactory.instance.objectNode();
        body.putObject("error")
                .put("message", getMessage())
                .put("type", status.reasonPhrase().replace(" ", "") + "Error")
                .put("param", param)
                .put("code", status.code());
        return body.toString();
    }
}
