package io.epp.server.proxy;

import static com.google.protobuf.ByteString.copyFromUtf8;

import com.google.protobuf.ByteString;
import io.epp.server.body.Api;
import io.epp.server.body.Dialect;
import io.epp.server.body.JsonObject;
import io.epp.server.body.SplitGuard;
import io.epp.server.body.SteeringFields;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** How the engines hand KV over, and so what each leg's body must say. */
public enum Connector {
    NIXLV2,
    SHARED_STORAGE,
    SGLANG;

    private static final String TRANSFER = "kv_transfer_params";
    private static final String THINKING = "thinking";
    private static final String SAMPLING = "sampling_params";
    private static final ByteString ONE = copyFromUtf8("1");
    private static final ByteString FALSE = copyFromUtf8("false");
    private static final ByteString ASK_FOR_BLOCKS =
            copyFromUtf8("{\"do_remote_decode\":true,\"do_remote_prefill\":false,\"remote_engine_id\":null,"
                    + "\"remote_block_ids\":null,\"remote_host\":null,\"remote_port\":null}");
    /** Each would make the prefill leg invalid, or its answer something other than one whole object. */
    private static final Set<String> NOT_FOR_PREFILL = Set.of("min_tokens", "stream_options", "background");

    /** Whose rules say what one hand-over can carry. */
    Dialect dialect() {
        return this == SGLANG ? Dialect.SGLANG : Dialect.VLLM;
    }

    /** The fields that only the proxy may set, and that it drops even where they are null. */
    private static boolean isPeerField(String field) {
        return field.equals(TRANSFER) || field.startsWith("bootstrap_");
    }

    static boolean namesPeer(JsonObject body) {
        return SteeringFields.ALL.areIn(body.fields());
    }

    private static JsonObject withoutPeers(JsonObject body) {
        return namesPeer(body) ? SteeringFields.ALL.removedFrom(body) : body;
    }

    private static ByteString withOnly(JsonObject original, Map<String, ByteString> fields) {
        return withoutPeers(original).edited(Connector::isPeerField, fields);
    }

    /** A copy limited to one token, for the two connectors whose legs run in turn. */
    ByteString prefillBody(JsonObject clients, Api api) {
        JsonObject original = withoutPeers(clients);
        Map<String, ByteString> set = new HashMap<>();
        set.put("stream", FALSE);
        switch (api) {
            case RESPONSES -> {
                set.put("max_output_tokens", ONE);
                // Nobody will ask for this answer again, and an engine keeps stored ones for good.
                set.put("store", FALSE);
            }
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
        // A budget must be under the limit, and vLLM waives that only for NIXL's legs. It is no part of the prompt.
        JsonObject thinking = this == SHARED_STORAGE && api == Api.MESSAGES ? original.object(THINKING) : null;
        boolean hasBudget = thinking != null && thinking.holds("type", "\"enabled\"");
        return original.edited(
                field -> isPeerField(field) || NOT_FOR_PREFILL.contains(field) || (hasBudget && field.equals(THINKING)),
                set);
    }

    static @Nullable JsonObject transferOf(JsonObject prefillReply) {
        return prefillReply.object(TRANSFER);
    }

    static ByteString decodeBody(JsonObject original, @Nullable JsonObject transfer) {
        return withOnly(original, transfer == null ? Map.of() : Map.of(TRANSFER, transfer.bytes()));
    }

    /**
     * For both of SGLang's legs. Each prompt of a batch gets a room of its own.
     *
     * @param room the first room; adding the size of a batch to it must not overflow
     */
    static ByteString bootstrapBody(JsonObject original, Api api, Target prefill, int port, long room) {
        int batch = SplitGuard.batchSize(original.fields(), api);
        Map<String, ByteString> set = new HashMap<>(Map.of(
                "bootstrap_host",
                        copyFromUtf8(forEachPrompt(
                                batch, i -> '"' + prefill.address().ip() + '"')),
                "bootstrap_port", copyFromUtf8(forEachPrompt(batch, i -> Integer.toString(port))),
                "bootstrap_room", copyFromUtf8(forEachPrompt(batch, i -> Long.toString(room + i)))));
        if (prefill.rank() != null) {
            set.put("disagg_prefill_dp_rank", copyFromUtf8(prefill.rank()));
        }
        return withOnly(original, set);
    }

    /** SGLang's decode looks for the KV on the rank that the room implies, unless the API lets it be told another. */
    static Target sglangPrefill(Target picked, Api api) {
        return api == Api.CHAT_COMPLETIONS || api == Api.COMPLETIONS ? picked : new Target(picked.address(), null);
    }

    private static String forEachPrompt(int batch, IntFunction<String> value) {
        return batch == 0
                ? value.apply(0)
                : IntStream.range(0, batch).mapToObj(value).collect(Collectors.joining(",", "[", "]"));
    }

    /** A pod with both roles gets other pods' prefill legs through its sidecar. Null if the body is no such leg. */
    @Nullable
    ByteString asPrefillLeg(JsonObject body, Api api, String ownIp, int bootstrapPort) {
        if (this == SGLANG) {
            int batch = SplitGuard.batchSize(body.fields(), api);
            return body.holds("bootstrap_host", forEachPrompt(batch, i -> '"' + ownIp + '"'))
                            && body.holds("bootstrap_port", forEachPrompt(batch, i -> Integer.toString(bootstrapPort)))
                    ? body.bytes()
                    : null;
        }
        JsonObject transfer = body.object(TRANSFER);
        return transfer != null && transfer.isTrue("do_remote_decode")
                ? withOnly(body, Map.of(TRANSFER, ASK_FOR_BLOCKS))
                : null;
    }
}
