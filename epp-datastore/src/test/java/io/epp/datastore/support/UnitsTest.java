package io.epp.datastore.support;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.time.Duration;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class UnitsTest {
    @ParameterizedTest
    @CsvSource({"0,PT0S", "50ms,PT0.05S", "1.5s,PT1.5S", "1m30s,PT90S", "2µs,PT0.000002S", ".5h,PT30M"})
    void readsGoDurations(String text, Duration expected) {
        assertThat(Units.duration(text)).isEqualTo(expected);
    }

    @ParameterizedTest
    @CsvSource({"4096,4096", "25MB,25000000", "64MiB,67108864", "1Gi,1073741824", "1.5k,1500"})
    void readsSizes(String text, long expected) {
        assertThat(Units.bytes(text)).isEqualTo(expected);
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "s", "-1s", "1d", "1s ", "1,5s", "99999999999999999999h"})
    void refusesAnythingElse(String text) {
        assertThatThrownBy(() -> Units.duration(text)).hasMessageContaining("\"" + text + "\"");
        assertThatThrownBy(() -> Units.bytes(text)).hasMessageContaining("\"" + text + "\"");
    }

    @Property(seed = "8", tries = 200)
    void partsOfADurationAddUp(@ForAll @IntRange(max = 9999) int minutes, @ForAll @IntRange(max = 9999) int millis) {
        assertThat(Units.duration(minutes + "m" + millis + "ms"))
                .isEqualTo(Duration.ofMinutes(minutes).plusMillis(millis));
    }
}
