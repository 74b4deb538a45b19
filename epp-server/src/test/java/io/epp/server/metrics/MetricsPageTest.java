package io.epp.server.metrics;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class MetricsPageTest {
    @Test
    void seriesKeepTheirNamesAndFollowTheirValuesAfterGarbageCollection() throws IOException {
        var page = new MetricsPage();
        var value = new AtomicLong(1);
        page.gauge("epp_some_bytes", "A gauge", value::doubleValue);
        page.counter("epp_things_total", "A counter", value::get);

        System.gc();
        value.set(7);
        var text = new ByteArrayOutputStream();
        page.writePage(text);

        assertThat(text.toString(UTF_8).lines())
                .containsSequence("# HELP epp_some_bytes A gauge", "# TYPE epp_some_bytes gauge", "epp_some_bytes 7.0")
                .containsSequence(
                        "# HELP epp_things_total A counter", "# TYPE epp_things_total counter", "epp_things_total 7.0");
    }
}
