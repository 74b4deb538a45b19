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
    private static final ByteString ONE = copyFromUtf8("1");
    private static final ByteString ASK_FOR_BLOCKS =
            copyFromUtf8("{\"do_remote_decode\":true,\"do_remote_prefill\":false,\"remote_engine_id\":null,"
                    + "\"remote_block_ids\":null,\"remote_host\":null,\"remote_port\":null}");
    /** Each would make the prefill leg invalid, or its answer something other than one whole object. */
    private static final Set<String> NOT_FOR_PREFILL = Set.of("min_tokens", "stream_options", "background");

    /** Whether a field tells an engine to dial someone. No client may set one. */
    static boolean namesPeer(String field) {
        return field.equals(TRANSFER) || field.startsWith("bootstrap_");
    }

    /** A copy limited to one token, for the two connectors whose legs run in turn. */
    ByteString prefillBody(JsonObject original, Api api) {
        Map<String, ByteString> set = new HashMap<>();
        set.put("stream", copyFromUtf8("false"));
        switch (api) {
            case RESPONSES -> set.put("max_output_tokens", ONE);
            case VLLM_GENERATE -> {
                JsonObject sampling = original.object(SAMPLING);
                set.put(
                        SAMPLING,
                        sampling == null
                                ? copyFromUtf8("{\"max_tokens\":1}")
                                : sampling.edited(NOT_FOR_PREFILL::contains, Map.of("max_tokens", ONE)));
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
        return original.edited(field -> namesPeer(field) || NOT_FOR_PREFILL.contains(field), set);
    }

    static @Nullable JsonObject transferOf(JsonObject prefillReply) {
        return prefillReply.object(TRANSFER);
    }

    static ByteString decodeBody(JsonObject original, @Nullable JsonObject transfer) {
        return original.edited(Connector::namesPeer, transfer == null ? Map.of() : Map.of(TRANSFER, transfer.bytes()));
    }

    /** For both of SGLang's legs. */
    static ByteString bootstrapBody(JsonObject original, String prefillIp, int port, long room) {
        return original.edited(
                Connector::namesPeer,
                Map.of(
                        "bootstrap_host", copyFromUtf8('"' + prefillIp + '"'),
                        "bootstrap_port", copyFromUtf8(Integer.toString(port)),
                        "bootstrap_room", copyFromUtf8(Long.toString(room))));
    }

    /** A pod with both roles gets other pods' prefill legs through its sidecar. Their request names no peer. */
    static boolean isPrefillLeg(JsonObject body) {
        JsonObject transfer = body.object(TRANSFER);
        return transfer != null && transfer.isTrue("do_remote_decode");
    }

    static ByteString asPrefillLeg(JsonObject body) {
        return body.edited(Connector::namesPeer, Map.of(TRANSFER, ASK_FOR_BLOCKS));
    }
}
