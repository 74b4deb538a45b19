package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.EngineMetrics;
import io.epp.datastore.Signal;
import java.util.List;

/** What must hold for any metrics page. Jazzer calls it by this name. */
public final class PageFuzzTarget {
    private PageFuzzTarget() {}

    /** Where it is cut makes no difference, and each signal is an amount or unknown. */
    public static void fuzzerTestOneInput(byte[] bytes) {
        EngineMetrics whole = Pages.read(Pages.BUILT_IN, bytes).combined();

        assertThat(Pages.read(Pages.BUILT_IN, bytes, bytes.length / 3, bytes.length / 2)
                        .combined())
                .isEqualTo(whole);
        assertThat(List.of(Signal.values()))
                .map(whole::value)
                .allMatch(value -> value.isNaN() || (value >= 0 && Double.isFinite(value)));
    }
}
