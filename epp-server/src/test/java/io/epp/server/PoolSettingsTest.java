package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Clock;
import io.epp.datastore.EndpointSpec;
import io.epp.server.pool.ConfigSettings;
import io.epp.server.pool.DiscoverySettings;
import io.epp.server.pool.KvEventSettings;
import io.epp.server.pool.PoolSettings;
import io.epp.server.process.ListenSettings;
import io.epp.server.process.PickerServer;
import io.epp.server.process.ServerSettings;
import io.epp.server.support.Closer;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

/** A server needs no command line. */
class PoolSettingsTest {
    @Test
    void serverIsBuiltFromPlainRecords() throws Exception {
        try (var closer = new Closer()) {
            MockEngine engine = closer.own(new MockEngine("127.0.0.1"));
            var pool = PoolSettings.of(
                    DiscoverySettings.of(List.of(new EndpointSpec("default", "one", engine.address, Map.of()))),
                    ConfigSettings.ofFile(null),
                    KvEventSettings.onPort(null, "127.0.0.1"));
            var server = closer.own(new PickerServer(
                    ServerSettings.of(pool, ListenSettings.onLoopback(0)), Clock.SYSTEM, new SplittableRandom(1)));

            var answer = new HttpCaller(server.httpPort()).chat(GatewayStream.chat("Hello"));

            assertThat(answer.headers().firstValue("x-epp-endpoint")).hasValue(engine.address.toString());
            assertThat(engine.last().text()).contains("Hello");
        }
    }
}
