package io.epp.server.request;

import io.epp.scheduling.plugins.prefix.PeerSource;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.GrpcBody;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** HTTP headers by lower-case name, pseudo-headers included. Of a repeated header the first value counts. */
public record Headers(Map<String, String> values) {
    public static final String DESTINATION = "x-gateway-destination-endpoint";
    public static final String SUBSET = "x-gateway-destination-endpoint-subset";
    public static final String SERVED = "x-gateway-destination-endpoint-served";
    public static final String DROPPED_REASON = "x-llm-d-request-dropped-reason";
    public static final String REQUEST_ID = "x-request-id";

    public static final String ENGINE_RANK = "x-data-parallel-rank";
    public static final String PREFILLER = "x-prefiller-host-port";
    public static final String ENCODERS = "x-encoder-hosts-ports";
    public static final String KV_SOURCE = PeerSource.HEADER;
    public static final String QUEUE_DURATION = "x-llm-d-flow-queue-duration-ms";
    public static final String OLD_PREFILLER = "x-prefiller-url";
    public static final String PREFILLER_RANK = "x-prefiller-data-parallel-rank";
    public static final String PICKED_RANK_ADDRESS = "x-data-parallel-host-port";

    private static final String OBJECTIVE = "x-llm-d-inference-objective";
    private static final String OLD_OBJECTIVE = "x-gateway-inference-objective";
    private static final String MODEL_REWRITE = "x-llm-d-model-name-rewrite";
    private static final String OLD_MODEL_REWRITE = "x-gateway-model-name-rewrite";
    private static final String FAIRNESS_ID = "x-llm-d-inference-fairness-id";
    private static final String OLD_FAIRNESS_ID = "x-gateway-inference-fairness-id";

    /** Those that steer a proxy, a sidecar or an engine, and those meant only for the picker. */
    private static final Set<String> NEVER_FORWARDED = Stream.concat(
                    Stream.of(
                            DESTINATION,
                            SUBSET,
                            SERVED,
                            DROPPED_REASON,
                            ENGINE_RANK,
                            FAIRNESS_ID,
                            OLD_FAIRNESS_ID,
                            OBJECTIVE,
                            OLD_OBJECTIVE,
                            MODEL_REWRITE,
                            OLD_MODEL_REWRITE,
                            "x-llm-d-inference-ttl",
                            "epp-profile",
                            "x-llm-d-epp-profile",
                            "x-llm-d-video-fps",
                            "x-llm-d-video-duration-seconds",
                            "x-llm-d-video-resolution"),
                    Stream.of(
                                    PREFILLER,
                                    PREFILLER_RANK,
                                    OLD_PREFILLER,
                                    PICKED_RANK_ADDRESS,
                                    ENCODERS,
                                    KV_SOURCE,
                                    "x-kv-cache-source-p2p-host-port",
                                    "x-kv-cache-prefill-p2p-host-port",
                                    "x-pin-host-port",
                                    "x-slo-ttft-ms",
                                    "x-slo-tpot-ms")
                            .flatMap(name -> Stream.of(name, newSpelling(name))))
            .collect(Collectors.toUnmodifiableSet());

    private static final int ENTRY_BYTES = 120;

    private static final Set<String> COMPRESSIONS = Set.of("gzip", "x-gzip", "deflate", "br", "zstd");

    /** SGLang sets a request's field from each header with this prefix. */
    private static final String SGLANG_OVERRIDE = "x-override-";

    /** It counts only on an engine that was started to schedule by priority, so it is the operator's to remove. */
    private static final String SGLANG_PRIORITY = "x-override-priority";

    /** llm-d 1.0 reads each of its {@code x-} headers under this name too. */
    public static String newSpelling(String name) {
        return "x-llm-d-" + name.substring("x-".length());
    }

    /** Empty if absent. */
    public String get(String name) {
        return values.getOrDefault(name, "");
    }

    /** The headers of this request that must not reach the pod. */
    public List<String> toRemove() {
        return values.keySet().stream()
                .filter(name -> NEVER_FORWARDED.contains(name)
                        || (name.startsWith(SGLANG_OVERRIDE) && !name.equals(SGLANG_PRIORITY)))
                .sorted()
                .toList();
    }

    String path() {
        return firstOf("/v1/completions", ":path", "x-original-path", "x-forwarded-path");
    }

    String fairnessId() {
        return firstOf("", FAIRNESS_ID, OLD_FAIRNESS_ID);
    }

    String objective() {
        return firstOf("", OBJECTIVE, OLD_OBJECTIVE);
    }

    String modelRewrite() {
        return firstOf("", MODEL_REWRITE, OLD_MODEL_REWRITE);
    }

    /**
     * Whether the request's body may be JSON that an engine reads. Uploads, compressed bodies and upgraded connections cannot
     * inform the pick, and may never end. An engine ignores an encoding that it does not know, and an upgrade on a POST.
     */
    boolean isWorthReading(Api api) {
        String type = get("content-type").toLowerCase(Locale.ROOT);
        return (api != Api.UNKNOWN || type.contains("json") || GrpcBody.isKnown(path()))
                && !type.startsWith("multipart/")
                && compression().isEmpty()
                && !(get("upgrade").equalsIgnoreCase("websocket")
                        && !get(":method").equals("POST"));
    }

    /** Empty unless the body is compressed in a way that is known. */
    String compression() {
        String coding = get("content-encoding").strip().toLowerCase(Locale.ROOT);
        return COMPRESSIONS.contains(coding) ? coding : "";
    }

    boolean isForm() {
        return get("content-type").toLowerCase(Locale.ROOT).startsWith("multipart/form-data");
    }

    boolean isEncoded() {
        return !firstOf("identity", "content-encoding").equalsIgnoreCase("identity");
    }

    /** An estimate, for the memory budget. */
    long heapBytes() {
        long bytes = 0;
        for (Map.Entry<String, String> header : values.entrySet()) {
            bytes += ENTRY_BYTES
                    + header.getKey().length()
                    + 2L * header.getValue().length();
        }
        return bytes;
    }

    /** -1 if absent or not a number. */
    public long number(String name) {
        try {
            String text = get(name);
            return text.isEmpty() ? -1 : Long.parseLong(text);
        } catch (NumberFormatException e) {
            return -1;
        }
    }

    /** The value of the first of those headers that has one. */
    public String firstOf(String fallback, String... names) {
        for (String name : names) {
            if (!get(name).isEmpty()) {
                return get(name);
            }
        }
        return fallback;
    }
}
