package io.epp.scheduling;

import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import io.epp.scheduling.api.AnswerProgress;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Placement;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.Stage;
import io.epp.scheduling.api.Wait;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** The scheduler's {@link Cycle}. */
final class RequestCycle implements Cycle {
    private static final Placement UNPLACED = Placement.on(List.of());

    private volatile Request request;
    private final PoolSnapshot pool;
    private final long now;
    private final RandomGenerator random;
    private final IdentityHashMap<Key<?>, Object> values = new IdentityHashMap<>(4);
    private final Map<String, Endpoint> picks = new LinkedHashMap<>(4);
    private final Wait waited;
    private final String tenant;
    private final String group;
    private List<Endpoint> serving;
    private Placement placement = UNPLACED;
    private volatile AnswerProgress answer = AnswerProgress.NONE;

    RequestCycle(
            Request request,
            PoolSnapshot pool,
            long now,
            RandomGenerator random,
            Wait waited,
            String tenant,
            String group,
            List<Endpoint> serving) {
        this.group = group;
        this.tenant = tenant;
        this.serving = serving;
        this.waited = waited;
        this.request = request;
        this.pool = pool;
        this.now = now;
        this.random = random;
    }

    @Override
    public Request request() {
        return request;
    }

    @Override
    public PoolSnapshot pool() {
        return pool;
    }

    @Override
    public String group() {
        return group;
    }

    @Override
    public long now() {
        return now;
    }

    @Override
    public RandomGenerator random() {
        return random;
    }

    @Override
    public @Nullable Endpoint prefill() {
        return placement.prefill();
    }

    @Override
    public List<Stage> stages() {
        return placement.stages();
    }

    @Override
    public @Nullable Endpoint pickOf(String profile) {
        return picks.get(profile);
    }

    @Override
    public List<Endpoint> servingEndpoints() {
        return serving;
    }

    @Override
    public String tenant() {
        return tenant;
    }

    @Override
    public Wait waited() {
        return waited;
    }

    @Override
    public AnswerProgress answer() {
        return answer;
    }

    void follow(AnswerProgress progress) {
        answer = progress;
    }

    @Override
    public @Nullable Endpoint firstPick() {
        return picks.isEmpty() ? null : picks.values().iterator().next();
    }

    int pickCount() {
        return picks.size();
    }

    List<Endpoint> onPicked(String profile, List<Endpoint> picked) {
        if (!picked.isEmpty()) {
            picks.put(profile, picked.get(0));
        }
        return picked;
    }

    void trim() {
        Prompt head = request.prompt().head();
        if (!head.equals(request.prompt())) {
            request = request.withPrompt(head);
        }
    }

    void onPlaced(Placement made) {
        placement = made;
    }

    @Override
    public <T> T get(Key<T> key) {
        // Not computeIfAbsent: one value may need another.
        @SuppressWarnings("unchecked")
        T value = (T) values.get(key);
        if (value == null) {
            value = key.compute(this);
            values.put(key, value);
        }
        return value;
    }

    /** An open request must not hold a list of its own that grows with the pool. */
    void forgetServing() {
        serving = pool.endpoints();
    }
}
