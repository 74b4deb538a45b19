package io.epp.server;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.Explainer;
import io.epp.scheduling.NoEndpointException;
import io.epp.scheduling.Policy;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.Telemetry;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Refusal;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.testing.Pools;
import java.util.Random;

/** What must hold for any config. Jazzer calls it by this name. */
public final class ConfigFuzzTarget {
    private static final Datastore POOL = Pools.of(2);

    private ConfigFuzzTarget() {}

    /** It is refused with a message, or else its plugins schedule without throwing. */
    public static void fuzzerTestOneInput(byte[] text) {
        try {
            Policy policy = new ConfigLoader(1 << 20)
                    .load("fuzz", new String(text, UTF_8))
                    .policy();
            var request = new Request("m", "", Prompt.ofHashes(new long[] {1, 2, 3, 4, 5}, 320), true);
            new Scheduler(policy, POOL, () -> 0, new Random(1), Telemetry.NONE)
                    .schedule(request, null, new Explainer(true))
                    .close();
        } catch (InvalidDocumentException | NoEndpointException | Refusal refused) {
            assertThat(refused.getMessage()).isNotBlank();
        }
    }
}
