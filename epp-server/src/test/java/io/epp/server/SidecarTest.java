package io.epp.server;

import static io.epp.server.SplitRig.PREFILLER;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.server.process.SidecarServer;
import io.epp.server.support.Closer;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.testing.RealParts;
import io.netty.handler.ssl.util.InsecureTrustManagerFactory;
import java.io.IOException;
import java.net.Socket;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import javax.net.ssl.SSLContext;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SidecarTest {
    @TempDir
    Path folder;

    private final Closer closer = new Closer();
    private MockEngine prefill;
    private MockEngine decode;
    private SidecarServer server;

    @BeforeEach
    void startEngines() throws IOException {
        prefill = closer.own(new MockEngine("127.0.0.1"));
        decode = closer.own(new MockEngine("127.0.0.1"));
    }

    @AfterEach
    void stop() {
        closer.close();
    }

    private HttpCaller start(String... flags) throws Exception {
        server = closer.own(SplitRig.sidecar(
                folder,
                List.of(prefill.address),
                Stream.concat(Stream.of("--vllm-port=" + decode.address.port()), Stream.of(flags))
                        .toArray(String[]::new)));
        return new HttpCaller(server.ports().get(0));
    }

    @Test
    void dialsNoAddressButAMembers() throws Exception {
        int metricsPort = RealParts.freePort();
        HttpCaller sidecar = start("--metrics-port=" + metricsPort);
        MockEngine otherPort = closer.own(new MockEngine("127.0.0.1"));
        MockEngine otherHost = closer.own(new MockEngine("127.0.0.2", prefill.address.port()));

        for (String named : List.of(
                otherPort.address.toString(),
                otherHost.address.toString(),
                "localhost:" + prefill.address.port(),
                "127.0.0.1",
                prefill.address + "@" + otherPort.address,
                otherPort.address + "," + prefill.address)) {
            assertThat(sidecar.chat("{}", PREFILLER, named).statusCode())
                    .as(named)
                    .isEqualTo(403);
        }

        assertThat(List.of(prefill, decode, otherPort, otherHost)).allMatch(engine -> engine.seen.isEmpty());
        assertThat(TestPicker.metricsPage(metricsPort))
                .contains("epp_proxy_events_total{what=\"forbidden\"} 6", "epp_sidecar_pool_endpoints 1");

        Files.writeString(
                folder.resolve("members.yaml"),
                "endpoints: [{name: a, address: 127.0.0.1, port: " + otherPort.address.port() + "}]");
        eventually(() -> assertThat(sidecar.chat("{}", PREFILLER, otherPort.address.toString())
                        .statusCode())
                .isEqualTo(200));
        assertThat(sidecar.chat("{}", PREFILLER, prefill.address.toString()).statusCode())
                .isEqualTo(403);
    }

    @Test
    void eachLegGetsItsOwnRankAndTheOldHeaderWorks() throws Exception {
        HttpCaller sidecar = start();

        sidecar.chat("{}", "x-prefiller-url", "http://" + prefill.address, "x-data-parallel-rank", "3");
        assertThat(prefill.last().headers().get("x-data-parallel-rank")).isNull();
        assertThat(decode.last().headers().get("x-data-parallel-rank")).containsExactly("3");

        sidecar.chat("{}", PREFILLER, prefill.address + ", 127.0.0.9:1", "x-prefiller-data-parallel-rank", "1");
        assertThat(prefill.last().headers().get("x-data-parallel-rank")).containsExactly("1");
        assertThat(decode.last().headers().get("x-data-parallel-rank")).isNull();
    }

    @Test
    void hasAPortForEachRankAndFollowsTheRankHeader() throws Exception {
        var pod = closer.own(startTwoRanks());
        HttpCaller sidecar = start(
                "--data-parallel-size=2",
                "--model-server-port",
                "" + pod.addresses().get(0).port());
        int second = server.ports().get(1);

        assertThat(servedBy(sidecar.get("/v1/models")))
                .isEqualTo(pod.addresses().get(0));
        assertThat(servedBy(new HttpCaller(second).get("/metrics")))
                .isEqualTo(pod.addresses().get(1));
        assertThat(servedBy(sidecar.get("/v1/models", "x-data-parallel-host-port", "127.0.0.1:" + second)))
                .isEqualTo(pod.addresses().get(1));
        assertThat(sidecar.get("/v1/models", "x-data-parallel-host-port", prefill.address.toString())
                        .statusCode())
                .isEqualTo(400);
    }

    private static SimulatedPod startTwoRanks() {
        while (true) {
            try {
                return SimulatedPod.start(PodSettings.builder()
                        .ranks(2)
                        .firstPort(RealParts.freePort())
                        .build());
            } catch (IOException nextPortIsTaken) {
                continue;
            }
        }
    }

    private static Address servedBy(HttpResponse<String> answer) {
        return Address.parse(
                answer.headers().firstValue(SimulatedPod.ENDPOINT_HEADER).orElseThrow());
    }

    @Test
    void passesAnotherPodsPrefillLegButNoPeerThatItNames() throws Exception {
        start().chat("{\"kv_transfer_params\":{\"do_remote_decode\":true,\"remote_host\":\"x\"}}");

        assertThat(decode.last()
                        .json()
                        .at("/kv_transfer_params/do_remote_decode")
                        .asBoolean())
                .isTrue();
        assertThat(decode.last().json().at("/kv_transfer_params/remote_host").isNull())
                .isTrue();
    }

    @Test
    void passesAnSglangPrefillLegThatNamesThisPod() throws Exception {
        HttpCaller sidecar = start("--kv-connector=sglang");
        String leg = "{\"bootstrap_host\":\"127.0.0.1\",\"bootstrap_port\":8998,\"bootstrap_room\":1}";

        sidecar.chat(leg);
        sidecar.chat(leg.replace("127.0.0.1", "127.0.0.2"));

        assertThat(decode.seen).map(MockEngine.Seen::text).containsExactly(leg, "{}");
    }

    @Test
    void splitsOnlyWhatGeneratesAndRefusesWhatItCannotRead() throws Exception {
        HttpCaller sidecar = start();

        assertThat(sidecar.converse(HttpCaller.rawChat(
                                "--not json", "connection: close\r\n" + PREFILLER + ": " + prefill.address + "\r\n")
                        .replace("application/json", "multipart/form-data")
                        .replace("chat/completions", "audio/transcriptions")))
                .startsWith("HTTP/1.1 200");
        assertThat(sidecar.post("/invocations", "{\0}\0").statusCode()).isEqualTo(400);
        assertThat(decode.last().text()).isEqualTo("--not json");
        assertThat(sidecar.post("/v1/%63ompletions", "{\0\"\0").statusCode()).isEqualTo(400);
        assertThat(sidecar.chat("[]", PREFILLER, prefill.address.toString()).body())
                .contains("not a JSON object");
        assertThat(sidecar.get("/health").statusCode()).isEqualTo(200);
        assertThat(prefill.seen).isEmpty();
        assertThat(decode.seen).hasSize(1);
    }

    @Test
    void servesTlsByDefault() throws Exception {
        assertThat(SplitRig.sidecarSettings("--inference-pool=p").secure()).isTrue();
        int port = start("--secure-proxy").port();
        SSLContext trusting = SSLContext.getInstance("TLS");
        trusting.init(null, InsecureTrustManagerFactory.INSTANCE.getTrustManagers(), null);

        try (Socket socket = trusting.getSocketFactory().createSocket("127.0.0.1", port)) {
            socket.getOutputStream()
                    .write(HttpCaller.rawChat("{}", "connection: close\r\n").getBytes(UTF_8));
            assertThat(socket.getInputStream().readAllBytes())
                    .asString()
                    .startsWith("HTTP/1.1 200")
                    .endsWith("{}");
        }
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --port=8001 | give --inference-pool
            --inference-pool=a/b/c | must be NAME or NAMESPACE/NAME
            --kv-connector=mooncake | must be nixlv2, shared-storage, offloading or sglang
            --vllm-port=8001 --data-parallel-size=2 | overlap
            --inference-pool=a --endpoints-file=b | not both
            """)
    void wrongFlagsAreRefusedWithTheCause(String flags, String cause) {
        assertThatThrownBy(() -> new SidecarServer(SplitRig.sidecarSettings(flags.split(" ")), Clock.SYSTEM))
                .hasMessageContaining(cause);
    }
}
