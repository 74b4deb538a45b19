package io.epp.scheduling;

import static io.epp.scheduling.TestPool.request;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.config.ConfigLoader;
import io.epp.testing.Pools;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class SlowStartFilterTest {
    private TestPool pool;
    private int sent;

    private void send(int requests) throws Exception {
        for (int i = 0; i < requests; i++) {
            pool.start(request(++sent, 500)).onFirstChunk();
        }
    }

    private void growFromTwoToThree(String config, int requestsBefore) throws Exception {
        pool = new TestPool(2, config);
        pool.scheduler.enableSlowStart(Duration.ofSeconds(30));
        send(requestsBefore);
        pool.datastore.replace(Pools.specs(3), "test");
    }

    @ParameterizedTest
    @ValueSource(strings = {"default.yaml", "go-default.yaml"})
    void newcomersShareGrowsWithItsAge(String config) throws Exception {
        growFromTwoToThree(ConfigLoader.shippedText(config).replace("random", "least-in-flight"), 80);

        send(20);
        assertThat(pool.inFlight().get(2)).isEqualTo(5);
        pool.clock.advance(Duration.ofSeconds(15));
        send(30);
        assertThat(pool.inFlight().get(2)).isEqualTo(26);
        pool.clock.advance(Duration.ofSeconds(15));
        send(26);
        assertThat(pool.inFlight()).containsOnly(52);
    }

    @Test
    void poolThatWasIdleHoldsNobodyBack() throws Exception {
        growFromTwoToThree(ConfigLoader.defaultText(), 0);

        send(30);

        assertThat(pool.inFlight()).containsOnly(10);
    }

    @Test
    void newcomerThatAloneMayServeIsNotHeldBack() throws Exception {
        growFromTwoToThree(ConfigLoader.defaultText(), 2);

        for (int i = 0; i < 10; i++) {
            pool.startOn(2, request(1, 1));
        }

        assertThat(pool.inFlight()).containsExactly(1, 1, 10);
    }
}
