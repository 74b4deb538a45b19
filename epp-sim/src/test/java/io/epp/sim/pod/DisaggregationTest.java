package io.epp.sim.pod;

import static io.epp.sim.pod.PodClient.COMPLETIONS;
import static io.epp.sim.pod.PodClient.json;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import java.io.IOException;
import java.net.Socket;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class DisaggregationTest {
    private static final String OPEN_BODY = "{'prompt':'" + "word".repeat(200) + "'";
    private static final String BOOTSTRAP =
            OPEN_BODY + ",'bootstrap_host':'127.0.0.1','bootstrap_port':8998,'bootstrap_room':9007199254740993}";

    @ParameterizedTest
    @CsvSource({"6400, 192", "128, 128"})
    void podsMeetInSharedStorageForTheFullBlocksThatFit(int storeTokens, int cached) throws Exception {
        KvConnector store = KvConnector.sharedStorage(storeTokens);
        try (var prefill = start(store);
                var decode = start(store)) {
            assertThat(client(prefill).cachedTokens(COMPLETIONS, OPEN_BODY + ",'max_tokens':1}"))
                    .isZero();

            assertThat(client(decode).cachedTokens(COMPLETIONS, OPEN_BODY + "}"))
                    .isEqualTo(cached);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void sglangLegWaitsForTheOtherWhicheverComesFirst(boolean prefillFirst) throws Exception {
        var rooms = new BootstrapRooms();
        try (var prefill = start(rooms.prefill());
                var decode = start(rooms.decode())) {
            SimulatedPod early = prefillFirst ? prefill : decode;
            var first = client(early).postAsync(COMPLETIONS, BOOTSTRAP);
            eventually(() -> assertThat(rooms.waiting()).isOne());
            assertThat(client(early).post(COMPLETIONS, BOOTSTRAP).body()).contains("9007199254740993 is in use");
            assertThat(early.stats().get(0).promptTokens()).isZero();

            client(prefillFirst ? decode : prefill).ok(COMPLETIONS, BOOTSTRAP);

            assertThat(first.get().statusCode()).isEqualTo(200);
            assertThat(prefill.stats().get(0).generatedTokens()).isOne();
            assertThat(decode.stats().get(0).generatedTokens()).isEqualTo(16);
            assertThat(decode.stats().get(0).cachedTokens()).isEqualTo(199);
            assertThat(rooms.waiting()).isZero();
        }
    }

    @Test
    void sglangLegWhoseClientLeavesGivesUpItsRoom() throws Exception {
        var rooms = new BootstrapRooms();
        try (var decode = start(rooms.decode())) {
            Address address = decode.addresses().get(0);
            try (var socket = new Socket(address.ip(), address.port())) {
                String head = "POST " + COMPLETIONS + " HTTP/1.1\r\ncontent-length: " + BOOTSTRAP.length() + "\r\n\r\n";
                socket.getOutputStream().write((head + BOOTSTRAP.replace('\'', '"')).getBytes(UTF_8));
                eventually(() -> assertThat(rooms.waiting()).isOne());
            }

            eventually(() -> assertThat(rooms.waiting()).isZero());
        }
    }

    @ParameterizedTest
    @CsvSource({
        "9007199254740993, null, bootstrap_room",
        "9007199254740993, 9.007199254740992e15, bootstrap_room",
        "9007199254740993, 9223372036854775808, bootstrap_room",
        "127.0.0.1, 127.0.0.1:8000, bootstrap_host",
        "8998, null, bootstrap_port"
    })
    void sglangLegWithABadFieldIsRefused(String good, String bad, String field) throws Exception {
        try (var prefill = start(new BootstrapRooms().prefill())) {
            var response = client(prefill).post(COMPLETIONS, BOOTSTRAP.replace(good, bad));

            assertThat(response.statusCode()).isEqualTo(400);
            assertThat(json(response.body()).at("/error/param").stringValue()).isEqualTo(field);
        }
    }

    private static SimulatedPod start(KvConnector connector) throws IOException {
        return SimulatedPod.start(
                PodSettings.builder().speed(1000).connector(connector).build());
    }

    private static PodClient client(SimulatedPod pod) {
        return new PodClient(pod.addresses().get(0));
    }
}
