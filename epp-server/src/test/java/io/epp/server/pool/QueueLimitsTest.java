package io.epp.server.pool;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.memory.MemoryShares;
import java.util.List;
import org.junit.jupiter.api.Test;

class QueueLimitsTest {
    private static final MemoryShares MEMORY = MemoryShares.of(new MemoryShares.Asked(null, 1_000_000L, null));

    private static List<String> notices(String flowControl) throws Exception {
        String config = "{apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, featureGates: [flowControl], "
                + "plugins: [{type: queue-scorer}], flowControl: " + flowControl + "}";
        return QueueLimits.notices(
                new ConfigLoader(1 << 20)
                        .load("test", config)
                        .policy()
                        .admission()
                        .flow(),
                MEMORY);
    }

    @Test
    void limitsThatWereGivenAndCannotBeHonouredAreNamedWithTheRealFigure() throws Exception {
        assertThat(notices("{maxBytes: 10Gi, priorityBands: [{priority: 1, maxRequests: 9000000}]}"))
                .satisfiesExactly(
                        notice -> assertThat(notice).contains("maxBytes 10737418240", "only 375000 bytes"),
                        notice -> assertThat(notice).contains("band of priority 1", "maxRequests 9000000"));
    }

    @Test
    void defaultsAndLimitsThatFitGetNoWarning() throws Exception {
        assertThat(notices("{maxBytes: 100k, priorityBands: [{priority: 1}]}")).isEmpty();
    }
}
