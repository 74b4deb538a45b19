package io.epp.sim.calibration;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.epp.sim.engine.EngineModel;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import java.time.Duration;
import java.util.SplittableRandom;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CalibrationTest {
    private static final EngineModel SIZES = EngineModel.DENSE_32B.slowedBy(100);

    @ParameterizedTest
    @ValueSource(doubles = {0.5, 1, 20})
    void findsTheConstantsOfASimulatedEngine(double slowdown) throws Exception {
        EngineModel real = EngineModel.DENSE_32B.slowedBy(slowdown);
        var noise = new SplittableRandom(1);

        Fit fit = Calibration.run(batch -> batch.simulate(real, noise), SIZES, 16_384, step -> {})
                .fit();

        assertThat(fit.model().stepNanos()).isCloseTo(real.stepNanos(), withinPercentage(10));
        assertThat(fit.model().batchTokenNanos()).isCloseTo(real.batchTokenNanos(), withinPercentage(10));
        assertThat(fit.model().contextTokenNanos()).isCloseTo(real.contextTokenNanos(), withinPercentage(20));
        assertThat(Math.max(fit.prefill().mean(), fit.decode().mean())).isLessThan(0.05);
    }

    @Test
    void engineThatTheModelCannotDescribeShowsInTheError() throws Exception {
        Fit fit = Calibration.run(
                        batch -> new Batch.Times(1e12 / batch.promptTokens(), 1e9 / batch.prompts()),
                        SIZES,
                        16_384,
                        step -> {})
                .fit();

        assertThat(fit.prefill().mean()).isGreaterThan(0.3);
    }

    @Test
    void tooLittleTimeIsAnErrorThatNamesTheFlag() {
        assertThatThrownBy(() -> Calibration.run(
                        batch -> {
                            throw new TimeoutException();
                        },
                        SIZES,
                        16_384,
                        step -> {}))
                .hasMessageContaining("--time-limit");
    }

    @Test
    void measuresAPodOverHttp() throws Exception {
        try (var pod =
                SimulatedPod.start(PodSettings.builder().firstPort(0).speed(10).build())) {
            var engine = new LiveEngine(pod.addresses().get(0), "", Duration.ofMinutes(2), new SplittableRandom(1));

            assertThat(engine.metrics().cacheTokens()).isCloseTo(EngineModel.DENSE_8B.kvTokens(), within(64.0));
            assertThat(engine.time(new Batch(4, 300)).decode()).isPositive();
        }
    }
}
