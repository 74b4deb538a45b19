package io.epp.scheduling.api;

import static io.epp.testing.Eventually.eventually;
import static io.epp.testing.Pools.spec;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.testing.Pools;
import java.lang.ref.WeakReference;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class EndpointStateTest {
    private final Datastore datastore = Pools.of(2);
    private final Endpoint first = datastore.snapshot().endpoints().get(0);
    private final Endpoint second = datastore.snapshot().endpoints().get(1);
    private final EndpointState<Object> state = new EndpointState<>();

    @Test
    void valueLastsThroughARelabellingUntilItIsRemoved() {
        state.getOrCreate(first, () -> "kept");

        datastore.replace(
                List.of(new EndpointSpec("default", "rank-0", first.address(), Map.of("a", "b")), spec(1)), "test");

        assertThat(state.getOrCreate(first, () -> "other")).isEqualTo("kept");
        assertThat(state.get(second)).isNull();
        state.remove(first);
        assertThat(state.get(first)).isNull();
    }

    @Test
    void endpointThatComesBackStartsAfreshAndLateCallsDoNotDisturbIt() {
        state.getOrCreate(first, () -> "old");
        datastore.replace(List.of(spec(1)), "test");
        assertThat(state.get(first)).isNull();
        datastore.replace(Pools.specs(2), "test");
        Endpoint back = datastore.snapshot().endpoints().get(0);
        assertThat(back.slot()).isEqualTo(first.slot());
        assertThat(state.get(back)).isNull();
        state.getOrCreate(back, () -> "new");

        assertThat(state.getOrCreate(first, () -> "late")).isEqualTo("late");
        state.remove(first);

        assertThat(state.get(back)).isEqualTo("new");
    }

    @Test
    void departedEndpointsValueIsFreedThoughItsSlotIsNotReused() throws Exception {
        var value = new WeakReference<>(state.getOrCreate(second, Object::new));

        datastore.replace(List.of(spec(0)), "test");

        eventually(() -> {
            state.getOrCreate(first, Object::new);
            System.gc();
            assertThat(value.get()).isNull();
        });
    }
}
