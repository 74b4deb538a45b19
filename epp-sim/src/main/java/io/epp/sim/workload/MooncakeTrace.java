package io.epp.sim.workload;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.json.JsonMapper;

/** Reads a trace in Mooncake's format or as the picker records it, one JSON object a line, as chat requests. */
public final class MooncakeTrace {

    private MooncakeTrace() {}

    /**
     * The first {@code limit} requests of a plain or gzipped file, the first arriving at time 0. Requests that share a
     * timestamp are spread evenly up to the next one, since a trace's clock may tick only every few seconds.
     */
    public static List<WorkloadRequest> read(Path file, int limit) throws TraceException {
        if (limit < 1) {
            throw new IllegalArgumentException("the number of requests must be at least 1, got " + limit);
        }
        List<WorkloadRequest> requests = new ArrayList<>();
        TraceLines.read(file, lines -> requests.addAll(withPrompts(parseLines(lines, limit))));
        if (requests.isEmpty()) {
            throw new TraceException(file, "holds no requests");
        }
        return List.copyOf(spreadOverTicks(requests).subList(0, Math.min(limit, requests.size())));
    }

    /**
     * In order of arrival. It reads past the limit into the next tick, so that arrival times do not depend on the limit. A
     * recorded trace is in the order in which its requests ended, so all of it is read and only the earliest are kept.
     */
    private static List<TraceLine> parseLines(TraceLines lines, int limit) throws IOException, TraceException {
        var kept = new ArrayList<TraceLine>();
        long pruneAt = 2L * limit;
        boolean isRecorded = false;
        long tick = 0;
        while (lines.advance()) {
            TraceLine line;
            try {
                line = lines.parse(() -> TraceLine.of(JsonMapper.shared().readTree(lines.text())));
            } catch (JacksonException e) {
                TraceException error = lines.error("not valid JSON: " + e.getOriginalMessage());
                if (isRecorded && !lines.advance()) {
                    // The picker is still writing the last line, or was killed while it did.
                    break;
                }
                throw error;
            }
            isRecorded |= line.isRecorded();
            if (!isRecorded && line.arrivalNanos() < tick) {
                throw lines.error("\"timestamp\" goes back in time; sort the trace by it");
            }
            kept.add(line);
            if (!isRecorded && kept.size() > limit && line.arrivalNanos() > tick) {
                break;
            }
            tick = line.arrivalNanos();
            if (kept.size() > pruneAt) {
                keepEarliest(kept, limit);
                pruneAt = 2L * kept.size();
            }
        }
        keepEarliest(kept, limit);
        return kept;
    }

    /** Sorts the lines, and keeps those up to the limit, the rest of their last tick, and one more. */
    private static void keepEarliest(List<TraceLine> lines, int limit) {
        lines.sort(Comparator.comparingLong(TraceLine::arrivalNanos));
        for (int next = limit; next < lines.size(); next++) {
            if (lines.get(next).arrivalNanos() > lines.get(limit - 1).arrivalNanos()) {
                lines.subList(next + 1, lines.size()).clear();
                return;
            }
        }
    }

    private static List<WorkloadRequest> withPrompts(List<TraceLine> lines) {
        var recorded = new RecordedPrompts();
        var requests = new ArrayList<WorkloadRequest>(lines.size());
        for (TraceLine line : lines) {
            requests.add(line.request()
                    .withPrompt(
                            line.isRecorded()
                                    ? recorded.next(line)
                                    : TraceLine.evenBlocks(line.inputTokens(), line.ids())));
        }
        return requests;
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
