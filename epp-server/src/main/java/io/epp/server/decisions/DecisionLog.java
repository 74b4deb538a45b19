package io.epp.server.decisions;

import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.scheduling.Explanation;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReferenceArray;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The recent decisions, and totals over all. Any thread. */
public final class DecisionLog implements Datastore.Listener {
    public static final int USUAL_SIZE = 1000;
    private static final Traffic DEPARTED = new Traffic();

    final Clock clock;
    final @Nullable Tracing tracing;

    private final AtomicReferenceArray<Decision> ring;
    private final LatencyWindow ttft = new LatencyWindow();
    private final LatencyWindow tpot = new LatencyWindow();
    private final AtomicLong written = new AtomicLong();
    private final AtomicLong withoutPromptInARow = new AtomicLong();
    private final Map<Endpoint, Traffic> traffic = new ConcurrentHashMap<>();
    private final Map<String, Integer> runsWithoutInput = new ConcurrentHashMap<>();

    public DecisionLog(Datastore datastore, Clock clock, @Nullable Tracing tracing, int size) {
        ring = new AtomicReferenceArray<>(size);
        this.clock = clock;
        this.tracing = tracing;
        datastore.subscribe(this);
    }

    /** The headers are by lower-case name. */
    public RequestTrace begin(String requestId, Map<String, String> headers) {
        return new RequestTrace(this, requestId, headers);
    }

    /** Newest first. */
    public Stream<Decision> decisions() {
        long next = written.get();
        return LongStream.range(0, Math.min(next, ring.length()))
                .mapToObj(age -> ring.get((int) ((next - 1 - age) % ring.length())))
                .filter(Objects::nonNull);
    }

    /** The most decisions that are kept. */
    public int size() {
        return ring.length();
    }

    /** The time from a request's arrival to its first token. */
    public LatencyWindow ttft() {
        return ttft;
    }

    /** The mean time for each of an answer's later tokens. */
    public LatencyWindow tpot() {
        return tpot;
    }

    public Traffic trafficOf(Endpoint endpoint) {
        return traffic.getOrDefault(endpoint, DEPARTED);
    }

    /** How many of the scorer's latest runs in a row had nothing to go by. */
    public int runsWithoutInput(String scorer) {
        return runsWithoutInput.getOrDefault(scorer, 0);
    }

    /** How many of the latest requests in a row should have had a prompt, and showed none. */
    public long runsWithoutPrompt() {
        return withoutPromptInARow.get();
    }

    @Override
    public void onAdded(Endpoint endpoint) {
        traffic.put(endpoint, new Traffic());
    }

    @Override
    public void onRemoved(Endpoint endpoint) {
        traffic.remove(endpoint);
    }

    long nextId() {
        return written.getAndIncrement();
    }

    void add(Decision decision, boolean expectsPrompt) {
        ring.set((int) (decision.id() % ring.length()), decision);
        if (!expectsPrompt || decision.endpoint() == null) {
            return;
        }
        withoutPromptInARow.updateAndGet(before -> decision.promptTokens() == 0 ? before + 1 : 0);
        for (Explanation profile : decision.profiles()) {
            if (!runsWithoutInput.isEmpty() && !profile.best().isEmpty()) {
                profile.best().get(0).scores().stream()
                        .map(Explanation.Score::scorer)
                        .filter(scorer -> !profile.scorersWithoutInput().contains(scorer))
                        .forEach(runsWithoutInput::remove);
            }
            profile.scorersWithoutInput()
                    .forEach(scorer -> runsWithoutInput.merge(scorer, 1, (runs, one) -> Math.min(runs, 1_000_000) + 1));
        }
    }
}
