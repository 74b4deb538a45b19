package io.epp.server.extproc;

import com.google.protobuf.ByteString;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import io.envoyproxy.envoy.config.core.v3.HeaderValue;
import io.envoyproxy.envoy.config.core.v3.HeaderValueOption;
import io.envoyproxy.envoy.service.ext_proc.v3.BodyMutation;
import io.envoyproxy.envoy.service.ext_proc.v3.BodyResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.CommonResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.HeaderMutation;
import io.envoyproxy.envoy.service.ext_proc.v3.HeadersResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.ImmediateResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.StreamedBodyResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.TrailersResponse;
import io.envoyproxy.envoy.type.v3.HttpStatus;
import io.epp.datastore.Address;
import io.epp.server.body.request.Api;
import io.epp.server.request.Headers;
import io.epp.server.request.Rejection;
import io.epp.server.request.Route;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/** Builds the picker's messages. */
final class Replies {
    /** Envoy advises at most 64 KB for a message. */
    static final int MAX_CHUNK_BYTES = 62_000;

    static final ProcessingResponse REQUEST_BODY_UNCHANGED = requestBody(BodyResponse.getDefaultInstance());
    static final ProcessingResponse RESPONSE_BODY_UNCHANGED = responseBody(BodyResponse.getDefaultInstance());
    static final ProcessingResponse REQUEST_TRAILERS_UNCHANGED = ProcessingResponse.newBuilder()
            .setRequestTrailers(TrailersResponse.getDefaultInstance())
            .build();
    static final ProcessingResponse RESPONSE_TRAILERS_UNCHANGED = ProcessingResponse.newBuilder()
            .setResponseTrailers(TrailersResponse.getDefaultInstance())
            .build();

    static final ProcessingResponse RESPONSE_HEADERS_UNCHANGED = ProcessingResponse.newBuilder()
            .setResponseHeaders(HeadersResponse.getDefaultInstance())
            .build();
    private static final ProcessingResponse RESPONSE_HEADERS = changingHeaders(Map.of(), List.of());

    private Replies() {}

    static ProcessingResponse responseHeaders(Map<String, String> added, List<String> removed) {
        return added.isEmpty() && removed.isEmpty() ? RESPONSE_HEADERS : changingHeaders(added, removed);
    }

    /** Carries the Go pickers' marker, by which operators check that a response passed through the picker. */
    private static ProcessingResponse changingHeaders(Map<String, String> added, List<String> remove) {
        return ProcessingResponse.newBuilder()
                .setResponseHeaders(HeadersResponse.newBuilder()
                        .setResponse(CommonResponse.newBuilder()
                                .setHeaderMutation(mutation(added, remove)
                                        .addSetHeaders(header("x-went-into-resp-headers", "true")))))
                .build();
    }

    static HeaderMutation.Builder mutation(Map<String, String> set, List<String> remove) {
        var mutation = HeaderMutation.newBuilder().addAllRemoveHeaders(remove);
        set.forEach((name, value) -> mutation.addSetHeaders(header(name, value)));
        return mutation;
    }

    static HeaderValueOption header(String name, String value) {
        return HeaderValueOption.newBuilder()
                .setHeader(HeaderValue.newBuilder().setKey(name).setRawValue(ByteString.copyFromUtf8(value)))
                .setAppendAction(HeaderValueOption.HeaderAppendAction.OVERWRITE_IF_EXISTS_OR_ADD)
                .build();
    }

    /** The answer to the request headers when the destination will follow with the body's. */
    static ProcessingResponse requestHeaders(HeaderMutation.Builder mutation) {
        return ProcessingResponse.newBuilder()
                .setRequestHeaders(HeadersResponse.newBuilder()
                        .setResponse(CommonResponse.newBuilder().setHeaderMutation(mutation)))
                .build();
    }

    /** Names the destination both as a header and as metadata, in the answer to the headers or to the body. */
    static ProcessingResponse destination(
            Route route, CommonResponse.Builder answer, boolean answersBody, ExtProcSettings settings) {
        String destination = listOf(route.destinations());
        answer.setClearRouteCache(true)
                .getHeaderMutationBuilder()
                .mergeFrom(mutation(route.setHeaders(), route.removeHeaders()).build())
                .addSetHeaders(header(settings.destinationKey(), destination));
        var metadata = Struct.newBuilder()
                .putFields(
                        settings.destinationKey(),
                        Value.newBuilder().setStringValue(destination).build());
        if (!route.scores().isEmpty()) {
            var scores = Struct.newBuilder();
            route.scores()
                    .forEach((address, score) -> scores.putFields(
                            address.toString(),
                            Value.newBuilder().setNumberValue(score).build()));
            metadata.putFields(Headers.DESTINATION + "-scores", valueOf(scores));
        }
        var namespaces = Struct.newBuilder().putFields(settings.destinationNamespace(), valueOf(metadata));
        if (!route.standIns().isEmpty() || route.destinations().size() > 1) {
            namespaces.putFields(ExtProcSettings.RETRY_NAMESPACE, valueOf(retryOf(route)));
        }
        var reply = ProcessingResponse.newBuilder().setDynamicMetadata(namespaces);
        return answersBody
                ? reply.setRequestBody(BodyResponse.newBuilder().setResponse(answer))
                        .build()
                : reply.setRequestHeaders(HeadersResponse.newBuilder().setResponse(answer))
                        .build();
    }

    /** What the shipped Envoy config needs to try other endpoints. */
    private static Struct.Builder retryOf(Route route) {
        return Struct.newBuilder()
                .putFields(
                        "fallbacks",
                        Value.newBuilder()
                                .setStringValue(listOf(route.standIns()))
                                .build())
                .putFields(
                        "repeatable",
                        Value.newBuilder().setBoolValue(route.isRepeatable()).build());
    }

    /** The values are texts, numbers or truths. */
    static Struct metadataOf(Map<String, Map<String, Object>> byNamespace) {
        var namespaces = Struct.newBuilder();
        byNamespace.forEach((namespace, values) -> {
            var fields = Struct.newBuilder();
            values.forEach((key, value) -> fields.putFields(
                    key,
                    (value instanceof Number number
                                    ? Value.newBuilder().setNumberValue(number.doubleValue())
                                    : value instanceof Boolean truth
                                            ? Value.newBuilder().setBoolValue(truth)
                                            : Value.newBuilder().setStringValue(value.toString()))
                            .build()));
            namespaces.putFields(namespace, valueOf(fields));
        });
        return namespaces.build();
    }

    private static String listOf(List<Address> addresses) {
        return addresses.stream().map(Address::toString).collect(Collectors.joining(","));
    }

    private static Value valueOf(Struct.Builder fields) {
        return Value.newBuilder().setStructValue(fields).build();
    }

    /** Outside duplex mode: the gateway passes these bytes on instead of those that it sent. */
    static BodyResponse replacing(ByteString bytes) {
        return BodyResponse.newBuilder()
                .setResponse(CommonResponse.newBuilder()
                        .setBodyMutation(BodyMutation.newBuilder().setBody(bytes)))
                .build();
    }

    /** Hands bytes back in duplex mode: at least one message, and the end flag only on the last. */
    static void streamBack(
            ByteString bytes,
            boolean endOfStream,
            Function<BodyResponse, ProcessingResponse> direction,
            Consumer<ProcessingResponse> out) {
        int from = 0;
        do {
            int to = from + Math.min(MAX_CHUNK_BYTES, bytes.size() - from);
            var chunk = StreamedBodyResponse.newBuilder()
                    .setBody(bytes.substring(from, to))
                    .setEndOfStream(endOfStream && to == bytes.size());
            out.accept(direction.apply(BodyResponse.newBuilder()
                    .setResponse(CommonResponse.newBuilder()
                            .setBodyMutation(BodyMutation.newBuilder().setStreamedResponse(chunk)))
                    .build()));
            from = to;
        } while (from < bytes.size());
    }

    static ProcessingResponse requestBody(BodyResponse body) {
        return ProcessingResponse.newBuilder().setRequestBody(body).build();
    }

    static ProcessingResponse responseBody(BodyResponse body) {
        return ProcessingResponse.newBuilder().setResponseBody(body).build();
    }

    static ProcessingResponse refusal(Rejection rejection, Api api) {
        return ProcessingResponse.newBuilder()
                .setImmediateResponse(ImmediateResponse.newBuilder()
                        .setStatus(HttpStatus.newBuilder().setCodeValue(rejection.status()))
                        .setHeaders(mutation(rejection.headers(), List.of()))
                        .setBody(ByteString.copyFromUtf8(rejection.json(api)))
                        .setDetails("epp_" + rejection.code()))
                .build();
    }

    static ProcessingResponse modelList(List<String> models) {
        ObjectNode list = JsonMapper.shared().createObjectNode().put("object", "list");
        ArrayNode data = list.putArray("data");
        models.forEach(model -> data.addObject()
                .put("id", model)
                .put("object", "model")
                .put("created", 0)
                .put("owned_by", "epp"));
        return ProcessingResponse.newBuilder()
                .setImmediateResponse(ImmediateResponse.newBuilder()
                        .setStatus(HttpStatus.newBuilder().setCodeValue(200))
                        .setHeaders(mutation(Map.of("content-type", "application/json"), List.of()))
                        .setBody(ByteString.copyFromUtf8(list.toString())))
                .build();
    }
}
