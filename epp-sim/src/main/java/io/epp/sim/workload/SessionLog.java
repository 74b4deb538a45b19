package io.epp.sim.workload;

import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.Stream;

/**
 * Recorded sessions for a closed loop, one turn a line: {@code session pause_ms input_tokens output_tokens block_id…}. A session's
 * lines follow each other, and the block ids are those of a {@link MooncakeTrace}.
 */
public final class SessionLog {
    private static final int FIRST_ID = 4;
    private static final long MAX_PAUSE_MILLIS = Duration.ofDays(1).toMillis();

    private record Turn(long pauseNanos, Text prompt, int outputTokens) {}

    private final String name;
    private final List<List<Turn>> sessions = new ArrayList<>();
    private int skipped;

    private SessionLog(String name) {
        this.name = name;
    }

    /** Reads the first {@code limit} turns of a plain or gzipped file, without those of more than {@code maxTokens}. */
    public static SessionLog read(Path file, String name, int limit, int maxTokens) throws TraceException {
        var log = new SessionLog(name);
        TraceLines.read(file, lines -> {
            String session = null;
            for (int turns = 0; turns < limit && lines.advance(); turns++) {
                String[] fields = lines.text().strip().split("\\s+", -1);
                Turn turn = lines.parse(() -> turnOf(fields));
                if ((long) turn.prompt().tokens() + turn.outputTokens() > maxTokens) {
                    log.skipped++;
                    continue;
                }
                if (!fields[0].equals(session)) {
                    session = fields[0];
                    log.sessions.add(new ArrayList<>());
                }
                log.sessions.get(log.sessions.size() - 1).add(turn);
            }
        });
        if (log.sessions.size() < 2) {
            throw new TraceException(file, "holds fewer than two sessions that an engine can serve");
        }
        return log;
    }

    private static Turn turnOf(String[] fields) {
        if (fields.length <= FIRST_ID) {
            throw new IllegalArgumentException(
                    "a line must have a session, a pause in ms, input and output tokens, and block ids");
        }
        long[] ids = Stream.of(fields)
                .skip(FIRST_ID)
                .mapToLong(id -> number(id, "a block id", Long.MIN_VALUE, Long.MAX_VALUE))
                .toArray();
        return new Turn(
                number(fields[1], "the pause", 0, MAX_PAUSE_MILLIS) * 1_000_000,
                TraceLine.evenBlocks((int) number(fields[2], "the input", 1, Integer.MAX_VALUE), ids),
                (int) Math.max(1, number(fields[3], "the output", 0, Integer.MAX_VALUE)));
    }

    private static long number(String text, String what, long least, long most) {
        try {
            long value = Long.parseLong(text);
            if (value >= least && value <= most) {
                return value;
            }
        } catch (NumberFormatException e) {
            throw new IllegalArgumentException(what + " must be an integer", e);
        }
        throw new IllegalArgumentException(what + " must be from " + least + " to " + most);
    }

    /** The turns that were left out for their length. */
    public int skipped() {
        return skipped;
    }

    /** The sessions in a seeded order with Poisson starts. The copies share no prefix. */
    public Workload inCopies(int copies, long seed) {
        List<List<Turn>> all = new ArrayList<>();
        for (int copy = 0; copy < copies; copy++) {
            for (List<Turn> session : sessions) {
                int number = copy;
                all.add(session.stream()
                        .map(turn -> new Turn(turn.pauseNanos(), turn.prompt().inCopy(number), turn.outputTokens()))
                        .toList());
            }
        }
        var random = new Random(seed);
        Collections.shuffle(all, random);
        List<WorkloadRequest> requests = new ArrayList<>();
        List<Long> pauses = new ArrayList<>();
        long start = 0;
        for (List<Turn> session : all) {
            for (int i = 0; i < session.size(); i++) {
                requests.add(new WorkloadRequest(
                        start, session.get(i).prompt(), session.get(i).outputTokens(), Api.CHAT, true));
                pauses.add(i == 0 ? Workload.FIRST_TURN : session.get(i).pauseNanos());
            }
            start += 1 + Math.round(-Math.log(1 - random.nextDouble()) * 1e9);
        }
        return new Workload(name, requests, List.copyOf(pauses));
    }
}
