package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.SplitRig.Way;
import io.epp.server.request.PrefillReport;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A split request's failure counts against the leg that failed, and the client does not learn which. */
class LegBlameTest {
    @TempDir
    Path folder;

    @ParameterizedTest
    @CsvSource({
        "FRONT, nixlv2, 0",
        "FRONT, sglang, 1",
        "ENVOY_AND_SIDECAR, nixlv2, 0",
        "ENVOY_AND_SIDECAR, nixlv2, 1",
        "ENVOY_AND_SIDECAR, sglang, 0"
    })
    void onlyTheBrokenLegIsCutOff(Way way, String connector, int broken) throws Exception {
        try (var prefill = new MockEngine("127.0.0.1");
                var decode = new MockEngine("127.0.0.1");
                var rig = new SplitRig(folder, way, connector, List.of(prefill.address), decode.address)) {
            prefill.answer = exchange -> MockEngine.send(exchange, "{\"kv_transfer_params\":{}}");
            if (connector.equals("sglang")) {
                decode.answer = exchange -> MockEngine.await(new CountDownLatch(1));
            }
            List.of(prefill, decode).get(broken).answer = exchange -> MockEngine.send(exchange, 500, "no");

            for (int i = 0; i < 3; i++) {
                assertThat(rig.caller.chat(SplitRig.longChat(i, "")).headers().map())
                        .doesNotContainKey(PrefillReport.HEADER);
            }

            rig.awaitIdle();
            assertThat(rig.picker.endpoints())
                    .extracting(endpoint -> endpoint.health().isFailing())
                    .containsExactly(broken == 0, broken == 1);
        }
    }
}
