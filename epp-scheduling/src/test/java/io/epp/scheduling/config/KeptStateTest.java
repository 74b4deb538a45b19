package io.epp.scheduling.config;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.EndpointSpec;
import io.epp.kvevents.approximate.ApproximateIndex;
import java.util.List;
import java.util.Map;
import java.util.function.LongSupplier;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class KeptStateTest {
    private static final long BYTES = 1 << 16;
    private static final long GRACE = KeptState.GRACE.toNanos();

    private KeptState state = new KeptState(() -> BYTES, null);
    private LongSupplier share = () -> 0;

    /** Applies a config whose one index is kept under that key. */
    private ApproximateIndex apply(int key) {
        state = new KeptState(() -> BYTES, state);
        share = state.claimShare("plugin");
        ApproximateIndex index = state.keep("plugin", key, () -> new ApproximateIndex(share));
        state.takeOver(0);
        return index;
    }

    private static void fill(ApproximateIndex index, int blocks) {
        var datastore = new Datastore();
        datastore.replace(List.of(new EndpointSpec("n", "pod", new Address("127.0.0.1", 1), Map.of())), "test");
        index.follow(datastore.snapshot());
        index.record(
                datastore.snapshot().endpoints().get(0),
                LongStream.range(0, blocks).toArray(),
                blocks);
    }

    @Test
    void idleIndexKeepsItsShareUntilItIsClaimedOrExpires() {
        ApproximateIndex first = apply(1);
        fill(first, 10);
        ApproximateIndex second = apply(2);
        state.expire(GRACE - 1);
        assertThat(share.getAsLong()).isEqualTo(BYTES / 2);

        assertThat(apply(1)).isSameAs(first);
        state.expire(GRACE);

        assertThat(share.getAsLong()).isEqualTo(BYTES);
        assertThat(apply(2)).isNotSameAs(second);
    }

    @Test
    void idleIndexThatIsTooLargeForItsNewShareGoes() {
        ApproximateIndex full = apply(1);
        fill(full, 8000);

        apply(2);

        assertThat(share.getAsLong()).isEqualTo(BYTES);
        assertThat(apply(1)).isNotSameAs(full);
    }

    @Test
    void runOfEditsLeavesTheIndexInUseAFifth() {
        for (int key = 0; key < 20; key++) {
            apply(key);
        }

        assertThat(share.getAsLong()).isEqualTo(BYTES / 5);
    }

    @Test
    void countsOutliveConfigsThatLackThemAndConfigsThatAreRefused() {
        Object counts = state.keep("plugin", "counts", Object::new);
        apply(1);
        var refused = new KeptState(() -> BYTES, state);
        assertThat(refused.keep("plugin", "counts", Object::new)).isSameAs(counts);
        apply(2);

        assertThat(new KeptState(() -> BYTES, state).keep("plugin", "counts", Object::new))
                .isSameAs(counts);
    }
}
