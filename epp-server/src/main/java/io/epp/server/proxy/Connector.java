package io.epp.server.proxy;

import static com.google.protobuf.ByteString.copyFromUtf8;

import com.google.protobuf.ByteString;
import io.epp.server.body.Api;
import io.epp.server.body.JsonObject;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** How the engines hand KV over, and so what each leg's body must say. */
public enum Connector {
    NIXLV2,
    SHARED_STORAGE,
    SGLANG;

    private static final String TRANSFER = "kv_transfer_params";
    private static final String SAMPLING = "sampling_params";
    private static final String EXTRAS = "extra_args";
    private static final ByteString ONE = copyFromUtf8("1");
    private static final ByteString ASK_FOR_BLOCKS =
            copyFromUtf8("{\"do_remote_decode\":true,\"do_remote_prefill\":false,\"remote_engine_id\":null,"
                    + "\"remote_block_ids\":null,\"remote_host\":null,\"remote_port\":null}");
    /** Each would make the prefill leg invalid, or its answer something other than one whole object. */
    private static final Set<String> NOT_FOR_PREFILL = Set.of("min_tokens", "stream_options", "background");

    /** Whether a field tells an engine to dial someone. No client may set one. */
    private static boolean isPeerField(String field) {
        return field.equals(TRANSFER) || field.startsWith("bootstrap_");
    }

    static boolean namesPeer(JsonObject body) {
        return body.has(Connector::isPeerField) || !samplingWithoutPeers(body).isEmpty();
    }

    /** The generate API hands this object to the engine as it is. Empty if it names no peer. */
    private static Map<String, ByteString> samplingWithoutPeers(JsonObject body) {
        JsonObject sampling = body.object(SAMPLING);
        return sampling == null || extrasWithoutPeers(sampling).isEmpty()
                ? Map.of()
                : Map.of(SAMPLING, sampling.edited(field -> false, extrasWithoutPeers(sampling)));
    }

    private static Map<String, ByteString> extrasWithoutPeers(JsonObject sampling) {
        JsonObject extras = sampling.object(EXTRAS);
        return extras == null || !extras.has(Connector::isPeerField)
                ? Map.of()
                : Map.of(EXTRAS, extras.edited(Connector::isPeerField, Map.of()));
    }

    private static ByteString withOnly(JsonObject original, Map<String, ByteString> fields) {
        return original.edited(Connector::isPeerField, merged(samplingWithoutPeers(original), fields));
    }

    private static Map<String, ByteString> merged(Map<String, ByteString> first, Map<String, ByteString> second) {
        Map<String, ByteString> both = new HashMap<>(first);
        both.putAll(second);
        return both;
    }

    /** A copy limited to one token, for the two connectors whose legs run in turn. */
    ByteString prefillBody(JsonObject original, Api api) {
        Map<String, ByteString> set = new HashMap<>(samplingWithoutPeers(original));
        set.put("stream", copyFromUtf8("false"));
        switch (api) {
            case RESPONSES -> set.put("max_output_tokens", ONE);
            case VLLM_GENERATE -> {
                JsonObject sampling = original.object(SAMPLING);
                set.put(
                        SAMPLING,
                        sampling == null
                                ? copyFromUtf8("{\"max_tokens\":1}")
                                : sampling.edited(
                                        NOT_FOR_PREFILL::contains,
                                        merged(extrasWithoutPeers(sampling), Map.of("max_tokens", ONE))));
            }
            default -> {
                set.put("max_tokens", ONE);
                if (api == Api.CHAT_COMPLETIONS || original.has("max_completion_tokens"::equals)) {
                    set.put("max_completion_tokens", ONE);
                }
            }
        }
        if (this == NIXLV2) {
            set.put(TRANSFER, ASK_FOR_BLOCKS);
        }
        return original.edited(field -> isPeerField(field) || NOT_FOR_PREFILL.contains(field), set);
    }

    static @Nullable JsonObject transferOf(JsonObject prefillReply) {
        return prefillReply.object(TRANSFER);
    }

    static ByteString decodeBody(JsonObject original, @Nullable JsonObject transfer) {
        return withOnly(original, transfer == null ? Map.of() : Map.of(TRANSFER, transfer.bytes()));
    }

    /** For both of SGLang's legs. */
    static ByteString bootstrapBody(JsonObject original, String prefillIp, int port, long room) {
        return withOnly(
                original,
                Map.of(
                        "bootstrap_host", copyFromUtf8('"' + prefillIp + '"'),
                        "bootstrap_port", copyFromUtf8(Integer.toString(port)),
                        "bootstrap_room", copyFromUtf8(Long.toString(room))));
    }

    /** A pod with both roles gets other pods' prefill legs through its sidecar. Null if the body is no such leg. */
    @Nullable
    ByteString asPrefillLeg(JsonObject body, String ownIp, int bootstrapPort) {
        if (this == SGLANG) {
            return body.holds("bootstrap_host", '"' + ownIp + '"')
                            && body.holds("bootstrap_port", Integer.toString(bootstrapPort))
                    ? body.bytes()
                    : null;
        }
        JsonObject transfer = body.object(TRANSFER);
        return transfer != null && transfer.isTrue("do_remote_decode")
                ? withOnly(body, Map.of(TRANSFER, ASK_FOR_BLOCKS))
                : null;
    }
}
