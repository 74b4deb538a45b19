package io.epp.sim.workload;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import java.util.zip.GZIPInputStream;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Reads a trace in Mooncake's format, one JSON object a line, as streamed chat requests. */
public final class MooncakeTrace {
    private static final int BLOCK_TOKENS = 512;
    private static final String BYTE_ORDER_MARK = "\uFEFF";
    /** Room for Unix times, while nanoseconds still fit a long. */
    private static final double MAX_TIMESTAMP_MILLIS = 4e12;

    private MooncakeTrace() {}

    /**
     * The first {@code limit} requests of a plain or gzipped file, the first arriving at time 0. Requests that share a
     * timestamp are spread evenly up to the next one, since a trace's clock may tick only every few seconds.
     */
    public static List<WorkloadRequest> read(Path file, int limit) throws TraceException {
        if (limit < 1) {
            throw new IllegalArgumentException("the number of requests must be at least 1, got " + limit);
        }
        List<WorkloadRequest> requests;
        try (var bytes = new BufferedInputStream(Files.newInputStream(file));
                var lines = new BufferedReader(new InputStreamReader(unzipped(bytes), UTF_8))) {
            requests = parseLines(file, lines, limit);
        } catch (NoSuchFileException e) {
            throw new TraceException(file, "no such file");
        } catch (AccessDeniedException e) {
            throw new TraceException(file, "permission denied");
        } catch (EOFException e) {
            throw new TraceException(file, "the gzip data is cut short");
        } catch (IOException e) {
            throw new TraceException(file, "cannot be read: " + e.getMessage());
        }
        if (requests.isEmpty()) {
            throw new TraceException(file, "holds no requests");
        }
        return List.copyOf(spreadOverTicks(requests).subList(0, Math.min(limit, requests.size())));
    }

    private static InputStream unzipped(BufferedInputStream bytes) throws IOException {
        bytes.mark(2);
        int magic = bytes.read() | (bytes.read() << Byte.SIZE);
        bytes.reset();
        return magic == GZIPInputStream.GZIP_MAGIC ? new GZIPInputStream(bytes) : bytes;
    }

    /** Reads past the limit into the next tick, so that arrival times do not depend on the limit. */
    private static List<WorkloadRequest> parseLines(Path file, BufferedReader lines, int limit)
            throws IOException, TraceException {
        var requests = new ArrayList<WorkloadRequest>();
        long tick = 0;
        int number = 0;
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            number++;
            String json = line.startsWith(BYTE_ORDER_MARK) ? line.substring(1) : line;
            if (json.isBlank()) {
                continue;
            }
            WorkloadRequest request;
            try {
                request = parse(JsonMapper.shared().readTree(json));
            } catch (JacksonException e) {
                throw new TraceException(file, number, "not valid JSON: " + e.getOriginalMessage());
            } catch (IllegalArgumentException e) {
                throw new TraceException(file, number, String.valueOf(e.getMessage()));
            }
            if (request.arrivalNanos() < tick) {
                throw new TraceException(file, number, "\"timestamp\" goes back in time; sort the trace by it");
            }
            requests.add(request);
            if (requests.size() > limit && request.arrivalNanos() > tick) {
                break;
            }
            tick = request.arrivalNanos();
        }
        return requests;
    }

    private static WorkloadRequest parse(JsonNode line) {
        if (!line.isObject()) {
            throw new IllegalArgumentException("not a JSON object");
        }
        JsonNode timestamp = line.path("timestamp");
        double millis = timestamp.isNumber() ? timestamp.numberValue().doubleValue() : -1;
        if (millis < 0 || millis > MAX_TIMESTAMP_MILLIS) {
            throw badField(line, "timestamp", "milliseconds from 0 to " + (long) MAX_TIMESTAMP_MILLIS);
        }
        return new WorkloadRequest(
                Math.round(millis * 1e3) * 1000,
                text(count(line, "input_length", 1), blockIds(line)),
                // An engine cannot be asked for an empty answer.
                Math.max(1, count(line, "output_length", 0)),
                Api.CHAT,
                true);
    }

    private static Text text(int tokens, List<Long> ids) {
        int blocks = (tokens - 1) / BLOCK_TOKENS + 1;
        if (ids.size() != blocks) {
            throw new IllegalArgumentException(tokens + " input tokens need " + blocks + " ids, one for each "
                    + BLOCK_TOKENS + " tokens, got " + ids.size());
        }
        return new Text(IntStream.range(0, blocks)
                .mapToObj(block ->
                        new Text.Passage(ids.get(block), Math.min(BLOCK_TOKENS, tokens - block * BLOCK_TOKENS)))
                .toList());
    }

    private static int count(JsonNode line, String field, int least) {
        JsonNode value = line.path(field);
        if (!value.isInt() || value.intValue() < least) {
            throw badField(line, field, "an integer from " + least + " to " + Integer.MAX_VALUE);
        }
        return value.intValue();
    }

    private static List<Long> blockIds(JsonNode line) {
        JsonNode ids = line.path("hash_ids");
        if (!ids.isArray() || !ids.valueStream().allMatch(JsonNode::isIntegralNumber)) {
            throw badField(line, "hash_ids", "an array of integers");
        }
        // An unsigned 64-bit hash wraps around, which keeps it distinct.
        return ids.valueStream().map(id -> id.numberValue().longValue()).toList();
    }

    private static IllegalArgumentException badField(JsonNode line, String field, String expected) {
        return new IllegalArgumentException(
                "\"" + field + "\" " + (line.has(field) ? "must be " + expected : "is missing"));
    }

    private static List<WorkloadRequest> spreadOverTicks(List<WorkloadRequest> requests) {
        var spread = new ArrayList<WorkloadRequest>(requests.size());
        long origin = requests.get(0).arrivalNanos();
        long tickNanos = 0;
        while (spread.size() < requests.size()) {
            int first = spread.size();
            long tick = requests.get(first).arrivalNanos();
            int end = first;
            while (end < requests.size() && requests.get(end).arrivalNanos() == tick) {
                end++;
            }
            // The last tick is taken to be as long as the one before it.
            if (end < requests.size()) {
                tickNanos = requests.get(end).arrivalNanos() - tick;
            }
            long gap = tickNanos / (end - first);
            for (int i = first; i < end; i++) {
                spread.add(requests.get(i).arrivingAt(tick - origin + gap * (i - first)));
            }
        }
        return spread;
    }
}
