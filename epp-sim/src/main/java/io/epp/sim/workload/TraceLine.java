package io.epp.sim.workload;

import java.util.stream.IntStream;
import tools.jackson.databind.JsonNode;

/**
 * One line of a trace. Version 1 is Mooncake's format, and version 2 is what the picker records.
 *
 * @param request without its prompt
 * @param estimatedTokens the prompt's length as the ids divide it, which in version 2 is the picker's estimate
 */
@SuppressWarnings("ArrayRecordComponent") // Lines are never compared.
record TraceLine(
        boolean isRecorded,
        WorkloadRequest request,
        int inputTokens,
        int estimatedTokens,
        int blockTokens,
        long[] ids) {
    private static final int MOONCAKE_BLOCK_TOKENS = 512;

    /** Room for Unix times, while nanoseconds still fit a long. */
    private static final double MAX_TIMESTAMP_MILLIS = 4e12;

    /** Throws {@link IllegalArgumentException}, which names the field that is wrong. */
    static TraceLine of(JsonNode line) {
        if (!line.isObject()) {
            throw new IllegalArgumentException("not a JSON object");
        }
        JsonNode version = line.path("epp_trace");
        boolean isRecorded = !version.isMissingNode();
        if (isRecorded && !(version.isInt() && version.intValue() == 2)) {
            throw badField(line, "epp_trace", "2, the only version that this release reads");
        }
        long arrival = arrivalNanos(line);
        int inputTokens = count(line, "input_length", 1);
        int estimated = isRecorded ? count(line, "estimated_length", 1, inputTokens) : inputTokens;
        int blockTokens = isRecorded ? count(line, "block_size", 1, MOONCAKE_BLOCK_TOKENS) : MOONCAKE_BLOCK_TOKENS;
        long[] ids = blockIds(line, estimated, blockTokens);
        // An engine cannot be asked for an empty answer.
        int outputTokens = Math.max(1, count(line, "output_length", 0));
        // Another tool's trace may use the names of version 2 for other things.
        WorkloadRequest request = isRecorded
                ? recorded(line, arrival, outputTokens)
                : new WorkloadRequest(arrival, Text.EMPTY, outputTokens, Api.CHAT, true);
        return new TraceLine(isRecorded, request, inputTokens, estimated, blockTokens, ids);
    }

    long arrivalNanos() {
        return request.arrivalNanos();
    }

    /** A prompt in Mooncake's blocks. Throws {@link IllegalArgumentException} unless there is one id for each. */
    static Text evenBlocks(int tokens, long[] ids) {
        requireIdForEachBlock(ids.length, tokens, MOONCAKE_BLOCK_TOKENS);
        return new Text(IntStream.range(0, ids.length)
                .mapToObj(block -> new Text.Passage(
                        ids[block], Math.min(MOONCAKE_BLOCK_TOKENS, tokens - block * MOONCAKE_BLOCK_TOKENS)))
                .toList());
    }

    int estimatedTokensOf(int block) {
        return Math.min(blockTokens, estimatedTokens - block * blockTokens);
    }

    private static WorkloadRequest recorded(JsonNode line, long arrival, int outputTokens) {
        if (line.has("stream") && !line.get("stream").isBoolean()) {
            throw badField(line, "stream", "true or false");
        }
        return new WorkloadRequest(
                arrival,
                Text.EMPTY,
                outputTokens,
                Api.CHAT,
                line.path("stream").booleanValue(true),
                name(line, "tenant"),
                count(line, "priority", Integer.MIN_VALUE, 0),
                count(line, "ttft_target_ms", 0, 0),
                count(line, "tpot_target_ms", 0, 0));
    }

    private static long arrivalNanos(JsonNode line) {
        JsonNode timestamp = line.path("timestamp");
        double millis = timestamp.isNumber() ? timestamp.numberValue().doubleValue() : -1;
        if (millis < 0 || millis > MAX_TIMESTAMP_MILLIS) {
            throw badField(line, "timestamp", "milliseconds from 0 to " + (long) MAX_TIMESTAMP_MILLIS);
        }
        return Math.round(millis * 1e3) * 1000;
    }

    private static String name(JsonNode line, String field) {
        if (line.has(field) && !line.get(field).isString()) {
            throw badField(line, field, "a string");
        }
        return line.path(field).stringValue("");
    }

    private static int count(JsonNode line, String field, int least, int ifMissing) {
        return line.has(field) ? count(line, field, least) : ifMissing;
    }

    private static int count(JsonNode line, String field, int least) {
        JsonNode value = line.path(field);
        if (!value.isInt() || value.intValue() < least) {
            throw badField(line, field, "an integer from " + least + " to " + Integer.MAX_VALUE);
        }
        return value.intValue();
    }

    private static long[] blockIds(JsonNode line, int tokens, int blockTokens) {
        JsonNode ids = line.path("hash_ids");
        if (!ids.isArray() || !ids.valueStream().allMatch(JsonNode::isIntegralNumber)) {
            throw badField(line, "hash_ids", "an array of integers");
        }
        requireIdForEachBlock(ids.size(), tokens, blockTokens);
        // An unsigned 64-bit hash wraps around, which keeps it distinct.
        return ids.valueStream().mapToLong(id -> id.numberValue().longValue()).toArray();
    }

    private static IllegalArgumentException badField(JsonNode line, String field, String expected) {
        return new IllegalArgumentException(
                "\"" + field + "\" " + (line.has(field) ? "must be " + expected : "is missing"));
    }

    private static void requireIdForEachBlock(int ids, int tokens, int blockTokens) {
        int blocks = (tokens - 1) / blockTokens + 1;
        if (ids != blocks) {
            throw new IllegalArgumentException(tokens + " input tokens need " + blocks + " ids, one for each "
                    + blockTokens + " tokens, got " + ids);
        }
    }
}
