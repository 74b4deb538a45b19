package io.epp.scheduling;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.scheduling.api.Admitter;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.HeaderWriter;
import io.epp.scheduling.api.LeaseObserver;
import io.epp.scheduling.api.Picker;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.api.PrefixProducer;
import io.epp.scheduling.api.ProfileHandler;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Scorer;
import java.lang.reflect.Proxy;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class FaultyPluginsTest {
    /** Throws from every method of that kind of plugin. */
    private static TestPool poolWith(Class<? extends Plugin> kind, Throwable fault) throws Exception {
        // The loader drops an observer or a producer that no profile uses.
        boolean alsoScores = kind == LeaseObserver.class || kind == PrefixProducer.class;
        Class<?>[] kinds = alsoScores ? new Class<?>[] {kind, Scorer.class} : new Class<?>[] {kind};
        Plugin faulty = (Plugin) Proxy.newProxyInstance(kind.getClassLoader(), kinds, (proxy, method, arguments) -> {
            if (method.getDeclaringClass() == Object.class) {
                return method.invoke(kind, arguments);
            }
            if (alsoScores && method.getDeclaringClass() == Scorer.class) {
                return Map.of();
            }
            throw fault;
        });
        var pool = new TestPool(
                3,
                "plugins: [{type: faulty}, {type: queue-scorer}]",
                PluginType.withoutParameters("faulty", () -> faulty));
        IntStream.range(0, 3).forEach(rank -> pool.report(rank, rank == 1 ? 0 : 5, 0));
        return pool;
    }

    @ParameterizedTest
    @ValueSource(
            classes = {
                Filter.class,
                Scorer.class,
                Picker.class,
                ProfileHandler.class,
                Admitter.class,
                LeaseObserver.class,
                HeaderWriter.class,
                PrefixProducer.class
            })
    void pluginIsSkippedAndCountedAndTheRestDecide(Class<? extends Plugin> kind) throws Exception {
        for (Throwable fault :
                List.of(new IllegalStateException(), new NoClassDefFoundError(), new StackOverflowError())) {
            TestPool pool = poolWith(kind, fault);

            try (Lease lease = pool.scheduler.schedule(request(1, 500), null, new Explainer(false))) {
                assertThat(lease.requestHeaders()).isEmpty();
                lease.onFirstChunk();
                assertThat(pool.inFlight()).containsExactly(0, 1, 0);
            }

            assertThat(pool.inFlight()).containsExactly(0, 0, 0);
            assertThat(pool.faults).containsOnly("faulty");
        }
    }

    @Test
    void refusalStandsOnlyBeforeThePick() throws Exception {
        var refusal = new Refusal(Refusal.Kind.UNAVAILABLE, "no");

        assertThatThrownBy(() -> poolWith(Admitter.class, refusal).start(request(1, 1)))
                .isSameAs(refusal);
        assertThat(poolWith(LeaseObserver.class, refusal).serve(request(1, 1))).isOne();
    }

    @Test
    void scorersRefusalRefusesTheRequest() throws Exception {
        var refusal = new Refusal(Refusal.Kind.BAD_REQUEST, "no");
        TestPool pool = poolWith(Scorer.class, refusal);

        assertThatThrownBy(() -> pool.start(request(1, 1))).isSameAs(refusal);

        assertThat(pool.faults).isEmpty();
        assertThat(pool.inFlight()).containsExactly(0, 0, 0);
    }
}
