package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ScrapeSettingsTest {
    @Test
    void budgetOfNothingIsRefused() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> ScrapeRig.settings(Duration.ofMillis(50), 0, false))
                .withMessageContaining("budget");
    }

    @ParameterizedTest
    @CsvSource({
        "0, 1, /m, 0, 1, interval",
        "1, -1, /m, 0, 1, staleness",
        "1, 1, /a b, 0, 1, path",
        "1, 1, /m, 65536, 1, port",
        "1, 1, /m, 0, 0, page limit"
    })
    void senselessValueIsRefusedByName(long interval, long staleAfter, String path, int port, long max, String name) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> settings(interval, staleAfter, path, port, max))
                .withMessageContaining(name);
    }

    private static ScrapeSettings settings(long intervalMillis, long staleMillis, String path, int port, long max) {
        return new ScrapeSettings(
                Duration.ofMillis(intervalMillis),
                false,
                Duration.ofMillis(staleMillis),
                false,
                false,
                path,
                port,
                max,
                Map.of(),
                1,
                false,
                Map.of(),
                0);
    }
}
