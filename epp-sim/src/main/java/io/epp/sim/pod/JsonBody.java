package io.epp.sim.pod;

import static io.epp.sim.pod.ApiError.badRequest;

import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufInputStream;
import io.netty.handler.codec.http.HttpResponseStatus;
import java.io.InputStream;
import java.util.OptionalLong;
import org.jspecify.annotations.Nullable;
import tools.jackson.core.JacksonException;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.json.JsonFactory;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Reads a request's body and its fields. A null field counts as absent. */
final class JsonBody {
    private static final JsonMapper JSON = new JsonMapper(JsonFactory.builder()
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxStringLength(SimulatedPod.MAX_BODY_BYTES)
                    .build())
            .build());

    private JsonBody() {}

    static JsonNode read(ByteBuf content) throws ApiError {
        InputStream bytes = new ByteBufInputStream(content);
        JsonNode body;
        try {
            body = JSON.readTree(bytes);
        } catch (JacksonException e) {
            throw badRequest(null, "The body is not valid JSON: " + e.getOriginalMessage());
        }
        if (!body.isObject()) {
            throw badRequest(null, "The body must be a JSON object.");
        }
        return body;
    }

    /** The adapter that the body names, or else the model's first name, by which vLLM answers for every alias. */
    static String model(JsonNode body, PodSettings settings) throws ApiError {
        String name = text(body, "model");
        if (name == null) {
            return settings.modelNames().get(0);
        }
        if (!settings.servedNames().contains(name)) {
            throw new ApiError(
                    HttpResponseStatus.NOT_FOUND,
                    "model",
                    "no model named \"" + name + "\" is served here, only " + settings.servedNames());
        }
        return settings.adapters().contains(name) ? name : settings.modelNames().get(0);
    }

    static void require(JsonNode object, String field) throws ApiError {
        if (!object.hasNonNull(field)) {
            throw badRequest(field, field + " is required.");
        }
    }

    static boolean is(JsonNode object, String field, String text) {
        return object.path(field).stringValue("").equals(text);
    }

    static @Nullable String text(JsonNode object, String field) throws ApiError {
        if (!object.hasNonNull(field)) {
            return null;
        }
        if (!object.path(field).isString()) {
            throw badRequest(field, field + " must be a string.");
        }
        return object.path(field).stringValue();
    }

    static boolean flag(JsonNode object, String field, boolean ifAbsent) throws ApiError {
        if (object.hasNonNull(field) && !object.path(field).isBoolean()) {
            throw badRequest(field, field + " must be true or false.");
        }
        return object.path(field).booleanValue(ifAbsent);
    }

    /** As lenient as vLLM's validator, to which {@code 5.0} and {@code "5"} are 5. */
    static OptionalLong integer(JsonNode object, String field) throws ApiError {
        if (!object.hasNonNull(field)) {
            return OptionalLong.empty();
        }
        JsonNode value = object.path(field);
        if (value.isNumber() && value.numberValue().doubleValue() % 1 == 0) {
            return OptionalLong.of((long) value.numberValue().doubleValue());
        }
        if (value.isString() && value.stringValue().matches("[+-]?\\d{1,18}")) {
            return OptionalLong.of(Long.parseLong(value.stringValue()));
        }
        throw badRequest(field, field + " must be an integer.");
    }
}
