package io.epp.server;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.epp.server.support.Closer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.http.HttpResponse;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What a real Envoy does besides passing a request through the picker. */
class OtherFiltersTest {
    private static final String BAN = """
                              - name: envoy.filters.http.rbac
                                typed_config:
                                  "@type": type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
                                  rules:
                                    action: DENY
                                    policies:
                                      banned: {permissions: [{any: true}], principals: [{header: {name: x-banned, present_match: true}}]}
            """;

    private final Closer closer = new Closer();

    @AfterEach
    void stop() {
        closer.close();
    }

    @ParameterizedTest
    @EnumSource
    void answerOfAnEarlierFilterArrivesUntouched(EnvoyTest.Mode mode) throws Exception {
        TestPicker picker = closer.own(new TestPicker(1, "--secure-serving"));
        Envoy envoy = closer.own(new Envoy(
                picker.server.grpcPort(),
                config -> mode.apply(config).replace("http_filters:\n", "http_filters:\n" + BAN)));
        var client = new HttpCaller(envoy.uri("/").getPort());

        HttpResponse<String> denied = client.chat(GatewayStream.chat("Hello"), "x-banned", "yes");

        assertThat(denied.statusCode()).isEqualTo(403);
        assertThat(denied.body()).isEqualTo("RBAC: access denied");
        assertThat(denied.headers().map()).doesNotContainKey("x-went-into-resp-headers");
        assertThat(picker.sum("epp_local_replies_total")).isOne();
        assertThat(picker.sum("llm_d_epp_request_error_total")).isZero();
        assertThat(client.chat(GatewayStream.chat("Hello")).statusCode()).isEqualTo(200);
        picker.awaitIdle();
    }

    @Test
    void answerThatComesDuringAnUploadFreesTheBodyAndPasses() throws Exception {
        TestPicker picker = closer.own(new TestPicker(1));
        GatewayStream stream =
                picker.open().headers(GatewayStream.CHAT).body("{", false).responseHeaders(408, "text/plain");

        assertThat(stream.reply().getResponseHeaders().hasResponse()).isFalse();
        assertThat(picker.sum("epp_held_body_bytes")).isZero();
        assertThat(stream.responseBody("too slow", true)
                        .chunk(ProcessingResponse::getResponseBody)
                        .getBody()
                        .toStringUtf8())
                .isEqualTo("too slow");
        stream.finish();
        picker.awaitIdle();
    }

    @Test
    void webSocketIsRoutedAndCarriesBytesBothWays() throws Exception {
        var engine = closer.own(new ServerSocket(0, 5, InetAddress.getLoopbackAddress()));
        TestPicker picker = closer.own(new TestPicker(
                0,
                "--secure-serving",
                "--endpoints=127.0.0.1:" + engine.getLocalPort(),
                "--model-server-metrics-port="
                        + closer.own(new MockEngine("127.0.0.1")).address.port()));
        Envoy envoy = closer.own(new Envoy(picker.server.grpcPort(), config -> config));
        String upgrade = "connection: upgrade\r\nupgrade: websocket\r\n\r\n";

        try (Socket client = new HttpCaller(envoy.uri("/").getPort())
                        .raw("GET /v1/realtime HTTP/1.1\r\nhost: a\r\n" + upgrade);
                Socket served = acceptRealtime(engine)) {
            served.getOutputStream().write(("HTTP/1.1 101 Switching Protocols\r\n" + upgrade).getBytes(UTF_8));
            assertThat(head(client)).startsWith("HTTP/1.1 101");
            client.getOutputStream().write("ping".getBytes(UTF_8));
            assertThat(served.getInputStream().readNBytes(4)).asString().isEqualTo("ping");
            served.getOutputStream().write("pong".getBytes(UTF_8));
            assertThat(client.getInputStream().readNBytes(4)).asString().isEqualTo("pong");
            assertThat(picker.inFlight()).containsExactly(1);
        }
        picker.awaitIdle();
    }

    /** The picker's own calls come to this port too. */
    private static Socket acceptRealtime(ServerSocket engine) throws IOException {
        engine.setSoTimeout(60_000);
        while (true) {
            Socket accepted = engine.accept();
            accepted.setSoTimeout(60_000);
            if (head(accepted).startsWith("GET /v1/realtime")) {
                return accepted;
            }
            accepted.close();
        }
    }

    private static String head(Socket socket) throws IOException {
        var text = new StringBuilder();
        for (int next = 0; next >= 0 && text.indexOf("\r\n\r\n") < 0; text.append((char) next)) {
            next = socket.getInputStream().read();
        }
        return text.toString();
    }
}
