package io.epp.server.recording;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.hash.HashFunction;
import com.google.common.hash.Hashing;
import io.epp.scheduling.api.RequestSummary.Ending;
import io.epp.scheduling.api.Usage;
import java.math.BigDecimal;
import java.security.SecureRandom;
import java.util.Locale;
import java.util.SplittableRandom;
import tools.jackson.databind.json.JsonMapper;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.ObjectNode;

/**
 * Turns requests into lines of the trace, for one thread. All that comes from a client's text is hashed under the key, so
 * that a reader of the trace cannot test a guess at it.
 */
final class TraceFormat {
    /** How every line begins. */
    static final String START = "{\"epp_trace\":2,";

    /** Tools that read JSON numbers as doubles keep this many bits. */
    private static final int ID_BITS = 53;

    private static final int PSEUDONYM_CHARS = 16;

    private final HashFunction keyed;
    private final SplittableRandom unsharedIds;
    private final long unixNanosAtZero;
    private long countedAnswers;
    private long countedOutputTokens;
    private double countedPromptTokens;
    private double estimatesOfCountedPrompts;

    /**
     * @param key empty for a random one
     * @param unixNanosAtZero the Unix time at which the picker's clock would show 0
     */
    TraceFormat(String key, long unixNanosAtZero) {
        var random = new SecureRandom();
        byte[] randomKey = new byte[32];
        random.nextBytes(randomKey);
        keyed = Hashing.hmacSha256(key.isEmpty() ? randomKey : key.getBytes(UTF_8));
        unsharedIds = new SplittableRandom(random.nextLong());
        this.unixNanosAtZero = unixNanosAtZero;
    }

    /** Ends with a line break. */
    byte[] lineOf(EndedRequest request) {
        ObjectNode line = JsonMapper.shared()
                .createObjectNode()
                .put("epp_trace", 2)
                .put("timestamp", millis(unixNanosAtZero + request.arrivedAt()))
                .put("input_length", toInt(Math.max(1, inputTokens(request))))
                .put("output_length", toInt(outputTokens(request)))
                .put("stream", request.streamed());
        if (!request.model().isEmpty()) {
            line.put("model", request.isListedModel() ? request.model() : pseudonym("model", request.model()));
        }
        if (!request.tenant().isEmpty()) {
            line.put("tenant", pseudonym("tenant", request.tenant()));
        }
        putUnlessZero(line, "priority", request.priority());
        putUnlessZero(line, "ttft_target_ms", request.ttftTargetMillis());
        putUnlessZero(line, "tpot_target_ms", request.tpotTargetMillis());
        putMeasured(line.putObject("measured"), request);
        line.put("estimated_length", request.estimatedTokens()).put("block_size", Recording.BLOCK_TOKENS);
        ArrayNode ids = line.putArray("hash_ids");
        long[] hashes = request.hashes();
        for (int block = 0; block < Recording.blocksOf(request.estimatedTokens()); block++) {
            long id = block < hashes.length ? keyed.hashLong(hashes[block]).asLong() : unsharedIds.nextLong();
            ids.add(id >>> (Long.SIZE - ID_BITS));
        }
        return (line + "\n").getBytes(UTF_8);
    }

    /** The engine's count; or else the estimate, corrected by how the earlier estimates compared with their counts. */
    private long inputTokens(EndedRequest request) {
        long counted = request.usage().promptTokens();
        if (counted > 0) {
            countedPromptTokens += (double) counted;
            estimatesOfCountedPrompts += request.estimatedTokens();
            return counted;
        }
        double ratio = estimatesOfCountedPrompts > 0 ? countedPromptTokens / estimatesOfCountedPrompts : 1;
        return Math.round(request.estimatedTokens() * ratio);
    }

    /** The engine's count, or the events of a stream. An answer that was not seen is taken to be of the mean length. */
    private long outputTokens(EndedRequest request) {
        long counted = request.usage().completionTokens();
        long seen = counted >= 0 ? counted : request.streamed() ? request.outputEvents() : 0;
        if (seen == 0 && counted < 0) {
            int limit = request.maxOutputTokens();
            long mean = countedAnswers == 0 ? limit : countedOutputTokens / countedAnswers;
            return limit > 0 ? Math.min(limit, mean) : mean;
        }
        if (request.ending() == Ending.COMPLETED) {
            countedAnswers++;
            countedOutputTokens += toInt(seen);
        }
        return seen;
    }

    private static void putMeasured(ObjectNode measured, EndedRequest request) {
        measured.put("ending", request.ending().name().toLowerCase(Locale.ROOT));
        putUnlessZero(measured, "status", request.status());
        putTime(measured, "ttft_ms", request.ttftNanos());
        putTime(measured, "tpot_ms", request.tpotNanos());
        putTime(measured, "duration_ms", (double) (request.endedAt() - request.arrivedAt()));
        Usage usage = request.usage();
        putCount(measured, "prompt_tokens", usage.promptTokens());
        putCount(measured, "completion_tokens", usage.completionTokens());
        putCount(measured, "cached_tokens", usage.cachedTokens());
    }

    /** A tenant's id may be an address or a key, and an adapter's name may be a customer's. */
    private String pseudonym(String kind, String name) {
        return kind + "-"
                + keyed.hashString(kind + ":" + name, UTF_8).toString().substring(0, PSEUDONYM_CHARS);
    }

    private static void putUnlessZero(ObjectNode object, String field, long value) {
        if (value != 0) {
            object.put(field, value);
        }
    }

    private static void putCount(ObjectNode object, String field, long count) {
        if (count >= 0) {
            object.put(field, count);
        }
    }

    private static void putTime(ObjectNode object, String field, double nanos) {
        if (!Double.isNaN(nanos)) {
            object.put(field, millis((long) nanos));
        }
    }

    private static BigDecimal millis(long nanos) {
        return BigDecimal.valueOf(nanos / 1000, 3);
    }

    private static int toInt(long count) {
        return (int) Math.min(count, Integer.MAX_VALUE);
    }
}
