package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import java.util.List;
import java.util.function.Function;
import java.util.random.RandomGenerator;
import org.jspecify.annotations.Nullable;

/** The scheduling of one request. Plugins take time and randomness only from here. */
public interface Cycle {
    Request request();

    /** The whole pool, before any filter or subset hint. */
    PoolSnapshot pool();

    /** When the cycle began, on the picker's {@link io.epp.datastore.Clock}. */
    long now();

    RandomGenerator random();

    /** The endpoint that prefills for the pick. Null if the request is not split, and until the profiles have run. */
    @Nullable
    Endpoint prefill();

    /** The stages that run before the pick decodes. There are none until the profiles have run. */
    default List<Stage> stages() {
        Endpoint prefill = prefill();
        return prefill == null ? List.of() : List.of(new Stage(Stage.PREFILL, prefill));
    }

    /** Which stage an endpoint that this request was given to runs: one of {@link #stages}, or else the decode stage. */
    default String stageOf(Endpoint endpoint) {
        for (Stage stage : stages()) {
            if (stage.endpoint().equals(endpoint)) {
                return stage.name();
            }
        }
        return Stage.DECODE;
    }

    /** Whether that endpoint answers the client, rather than running an earlier stage. */
    default boolean decodesOn(Endpoint endpoint) {
        return stageOf(endpoint).equals(Stage.DECODE);
    }

    /** Whether that endpoint computes the prompt, as the decode stage does if there is no prefill stage. */
    default boolean prefillsOn(Endpoint endpoint) {
        return stageOf(endpoint).equals(prefill() == null ? Stage.DECODE : Stage.PREFILL);
    }

    /** Those of the pool's endpoints that can serve the request's model, whatever their health. After the pick it is the whole pool. */
    default List<Endpoint> servingEndpoints() {
        return pool().endpoints();
    }

    /** The request's fairness id, or else the tenant that flow control queued it under. */
    default String tenant() {
        return RequestSummary.DEFAULT_TENANT;
    }

    /** The pick of the first profile that has run, which in a split request is the decode endpoint; null until there is one. */
    default @Nullable Endpoint firstPick() {
        return null;
    }

    /** Names the engines for which the request competes, in a pool of several models. It is empty for the whole pool. */
    default String group() {
        return "";
    }

    /** How the request has waited before this cycle. */
    default Wait waited() {
        return Wait.NONE;
    }

    /** The answer so far. Ask again each time, since it is not yet there at the pick. */
    default AnswerProgress answer() {
        return AnswerProgress.NONE;
    }

    /** The first pick of that profile; null if it has not run, or its filters left nothing. */
    @Nullable
    Endpoint pickOf(String profile);

    /** The value for this request, computed on first use and kept until the request ends. */
    <T> T get(Key<T> key);

    /** Names a per-request value, by identity, and says how to compute it. */
    final class Key<T> {
        private final Function<Cycle, T> computation;

        public Key(Function<Cycle, T> computation) {
            this.computation = computation;
        }

        public T compute(Cycle cycle) {
            return computation.apply(cycle);
        }
    }
}
