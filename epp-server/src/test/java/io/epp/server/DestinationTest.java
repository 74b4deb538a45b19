package io.epp.server;

import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.server.GatewayStream.DESTINATION;
import static io.epp.server.GatewayStream.completion;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ListValue;
import com.google.protobuf.Value;
import io.envoyproxy.envoy.extensions.filters.http.ext_proc.v3.ProcessingMode.BodySendMode;
import io.epp.testing.RealParts;
import java.net.InetAddress;
import java.net.NetworkInterface;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Subset hints, fallback lists, the served endpoint, and what a client may not decide. */
class DestinationTest {
    private static final String BODY = completion("hello");
    private static final String LIST_ALL =
            TestPicker.config("{type: max-score-picker, parameters: {maxNumOfEndpoints: 9}}");

    private static Value text(String text) {
        return Value.newBuilder().setStringValue(text).build();
    }

    private static Value list(String... items) {
        return Value.newBuilder()
                .setListValue(ListValue.newBuilder()
                        .addAllValues(
                                Stream.of(items).map(DestinationTest::text).toList()))
                .build();
    }

    private static GatewayStream hinted(GatewayStream stream, Value subset) {
        return stream.metadata("envoy.lb.subset_hint", DESTINATION + "-subset", subset);
    }

    private static String[] allowedBy(TestPicker picker, Value subset) throws Exception {
        return hinted(picker.open(), subset)
                .headers(COMPLETIONS)
                .body(BODY, true)
                .destination()
                .split(",");
    }

    @Test
    void subsetIsAListOrAStringOfAddressesOrBareIps() throws Exception {
        try (var picker = new TestPicker(3, LIST_ALL)) {
            String first = picker.address(0);
            String last = picker.address(2);

            assertThat(allowedBy(picker, list(last))).containsExactly(last);
            assertThat(allowedBy(picker, text(first + " , junk," + last))).containsExactlyInAnyOrder(first, last);
            assertThat(allowedBy(picker, list("127.0.0.1"))).hasSize(3);
            assertThat(hinted(picker.open(), list(last)).get("/v1/models").destination())
                    .isEqualTo(last);
            assertThat(hinted(picker.open().headers(COMPLETIONS), list(first))
                            .body(BODY, true)
                            .destination())
                    .isEqualTo(first);
        }
    }

    @Test
    void emptyOrUnmatchedSubsetGets503() throws Exception {
        try (var picker = new TestPicker(1)) {
            for (Value subset : List.of(list(), text(""), list("127.0.0.1:1"))) {
                var refusal = hinted(picker.open(), subset)
                        .headers(COMPLETIONS)
                        .body(BODY, true)
                        .refusal();

                assertThat(refusal.getStatus().getCodeValue()).isEqualTo(503);
                assertThat(refusal.getBody().toStringUtf8()).contains("subset hint");
            }
        }
    }

    @Test
    void ipv6IsBracketedMatchedInAnySpellingAndScraped() throws Exception {
        RealParts.require(NetworkInterface.getByInetAddress(InetAddress.getByName("::1")) != null, "no IPv6 loopback");
        try (var picker = new TestPicker(List.of(new MockEngine("127.0.0.1"), new MockEngine("::1")), LIST_ALL)) {
            int port = picker.engines.get(1).address.port();

            for (String hint : List.of("[0:0:0:0:0:0:0:1]:" + port, "::1", "[::1]")) {
                assertThat(allowedBy(picker, list(hint))).containsExactly("[::1]:" + port);
            }
            picker.awaitScrapes();
        }
    }

    @Test
    void countFollowsTheFallbackThatServed() throws Exception {
        try (var picker = new TestPicker(2, LIST_ALL)) {
            GatewayStream stream = picker.post(COMPLETIONS, BODY);
            String fallback = stream.destination().split(",")[1];
            stream.returnedBody();

            stream.metadata("envoy.lb", DESTINATION + "-served", text(fallback))
                    .responseHeaders(200, "")
                    .reply();

            assertThat(picker.inFlight().get(picker.rankOf(fallback))).isOne();
            assertThat(picker.inFlight()).containsExactlyInAnyOrder(0, 1);
            stream.finish();
            picker.awaitIdle();
        }
    }

    @ParameterizedTest
    @CsvSource({
        "FULL_DUPLEX_STREAMED, /v1/completions",
        "FULL_DUPLEX_STREAMED, /unknown",
        "FULL_DUPLEX_STREAMED, ",
        "BUFFERED, /v1/completions",
        "STREAMED, /v1/completions",
        "NONE, /v1/completions"
    })
    void f18ClientsRoutingHeadersAreRemovedOnEveryPath(BodySendMode mode, String postPath) throws Exception {
        List<String> forged = List.of(
                DESTINATION,
                DESTINATION + "-subset",
                "x-prefiller-host-port",
                "x-prefiller-url",
                "x-encoder-hosts-ports",
                "x-data-parallel-rank",
                "x-gateway-inference-objective");
        String[] headers = Stream.concat(forged.stream(), Stream.of("x-session-id"))
                .flatMap(name -> Stream.of(name, "127.0.0.1:1"))
                .toArray(String[]::new);
        try (var picker = new TestPicker(1)) {
            GatewayStream stream = picker.open().modes(mode);
            if (postPath == null) {
                stream.get("/v1/models", headers);
            } else {
                stream.headers(postPath, headers).body(BODY, true);
            }

            assertThat(stream.headerChanges().getRemoveHeadersList()).containsExactlyInAnyOrderElementsOf(forged);
        }
    }

    @Test
    void hostNameInTheEndpointsFlagBecomesItsAddress() throws Exception {
        try (var engine = new MockEngine(InetAddress.getByName("localhost").getHostAddress());
                var picker = new TestPicker(0, "--endpoints=localhost:" + engine.address.port())) {
            assertThat(picker.post(COMPLETIONS, BODY).destination()).isEqualTo(engine.address.toString());
        }
    }

    @Test
    void flagsRenameTheDestinationAddScoresAndIgnoreTheSubset() throws Exception {
        try (var picker = new TestPicker(
                2,
                TestPicker.THREE_SCORERS,
                "-destinationEndpointHintKey",
                "Target-Pod",
                "-DestinationEndpointHintMetadataNamespace",
                "my.lb",
                "--emit-endpoint-scores",
                "--disable-endpoint-subset-filter")) {
            picker.awaitScrapes();

            var reply = hinted(picker.open(), list()).get("/v1/models").reply();

            var metadata = reply.getDynamicMetadata().getFieldsOrThrow("my.lb").getStructValue();
            assertThat(GatewayStream.setBy(
                            reply.getRequestHeaders().getResponse().getHeaderMutation()))
                    .containsEntry(
                            "target-pod",
                            metadata.getFieldsOrThrow("target-pod").getStringValue());
            Value two = Value.newBuilder().setNumberValue(2).build();
            assertThat(metadata.getFieldsOrThrow(DESTINATION + "-scores")
                            .getStructValue()
                            .getFieldsMap())
                    .isEqualTo(Map.of(picker.address(0), two, picker.address(1), two));
        }
    }
}
