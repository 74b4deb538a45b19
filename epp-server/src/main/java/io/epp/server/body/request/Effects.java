package io.epp.server.body.request;

import com.google.common.base.CharMatcher;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What a request does on an engine.
 *
 * @param runsModel false for what the engine's API server answers alone, which shows nothing of whether the model works
 * @param isRepeatable whether it leaves nothing behind, and so may be run again
 */
public record Effects(boolean runsModel, boolean isRepeatable) {
    private static final Set<String> READING_METHODS = Set.of("GET", "HEAD", "OPTIONS");

    // These three hold the last segments of paths.
    private static final Set<String> LOOKUPS =
            Set.of("tokenize", "detokenize", "render", "derender", "count_tokens", "input_tokens", "ping");
    private static final Set<String> CONTROLS = Set.of(
            "conversations",
            "items",
            "cancel",
            "load_lora_adapter",
            "unload_lora_adapter",
            "sleep",
            "wake_up",
            "pause",
            "resume",
            "reset_prefix_cache",
            "flush_cache",
            "abort_request");
    private static final Set<String> STATELESS =
            Set.of("score", "rerank", "classify", "pooling", "embed", "encode", "transcriptions", "translations");

    /** An unknown POST is taken to run the model and to change state. The body is null if it was not read. */
    public static Effects of(String method, String path, Api api, @Nullable ParsedBody body) {
        if (!method.isEmpty() && !method.equals("POST")) {
            return new Effects(false, READING_METHODS.contains(method));
        }
        String last = lastSegmentOf(path);
        if (LOOKUPS.contains(last) || CONTROLS.contains(last)) {
            return new Effects(false, LOOKUPS.contains(last));
        }
        return new Effects(
                true,
                switch (api) {
                    case UNKNOWN -> STATELESS.contains(last);
                    case RESPONSES -> body != null && storesNothing(body.fields());
                    case SGLANG_GENERATE -> body != null && !body.fields().has(Key.SESSION_PARAMS);
                    default -> true;
                });
    }

    /** A response is stored unless the client says otherwise, and the engine's own tools may do anything. */
    private static boolean storesNothing(Fields body) {
        return body.has(Key.STORE)
                && !body.get(Key.STORE).isOn()
                && !body.get(Key.BACKGROUND).isOn()
                && SplitGuard.stateIn(body) == null;
    }

    private static String lastSegmentOf(String path) {
        int query = path.indexOf('?');
        String bare = CharMatcher.is('/').trimTrailingFrom(query < 0 ? path : path.substring(0, query));
        return bare.substring(bare.lastIndexOf('/') + 1);
    }
}
