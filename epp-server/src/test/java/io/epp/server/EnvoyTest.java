package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.server.GatewayStream.DESTINATION;
import static io.epp.server.GatewayStream.chat;
import static io.epp.server.GatewayStream.completion;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.net.Socket;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.util.Arrays;
import java.util.concurrent.CountDownLatch;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The picker behind a real Envoy that runs {@code config/envoy.yaml}. */
class EnvoyTest {
    private static final HttpClient CLIENT =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    private static final String EVENT = "data: {\"choices\":[{\"text\":\"a\"}]}\n\n";
    private static final String USAGE =
            "data: {\"usage\":{\"prompt_tokens\":3,\"completion_tokens\":5}}\n\ndata: [DONE]\n\n";

    /** The shipped config, and the changes to it that docs/reference/gateway.md describes. */
    enum Mode implements UnaryOperator<String> {
        DUPLEX("FULL_DUPLEX_STREAMED", "FULL_DUPLEX_STREAMED", false),
        BUFFERED("BUFFERED", "STREAMED", false),
        BUFFERED_BOTH_WAYS("BUFFERED", "BUFFERED", false),
        STREAMED("STREAMED", "STREAMED", false),
        STREAMED_EARLY("STREAMED", "STREAMED", true),
        NONE("NONE", "NONE", false);

        private final String request;
        private final String response;
        private final boolean early;

        Mode(String request, String response, boolean early) {
            this.request = request;
            this.response = response;
            this.early = early;
        }

        @Override
        public String apply(String config) {
            assertThat(config)
                    .contains("request_body_mode: FULL_DUPLEX_STREAMED", "response_body_mode: FULL_DUPLEX_STREAMED");
            return config.replace("request_body_mode: FULL_DUPLEX_STREAMED", "request_body_mode: " + request)
                    .replace("response_body_mode: FULL_DUPLEX_STREAMED", "response_body_mode: " + response)
                    .replaceAll(
                            "( +)message_timeout.*",
                            early ? "$0\n$1send_body_without_waiting_for_header_response: true" : "$0");
        }
    }

    private TestPicker picker;
    private Envoy envoy;

    private MockEngine start(int ranks, UnaryOperator<String> edit, String flag) throws Exception {
        picker = new TestPicker(ranks, "--secure-serving", flag);
        envoy = new Envoy(picker.server.grpcPort(), edit);
        return picker.engines.get(0);
    }

    private MockEngine start(UnaryOperator<String> edit) throws Exception {
        return start(1, edit, TestPicker.THREE_SCORERS);
    }

    @AfterEach
    void stop() throws Exception {
        if (envoy != null) {
            envoy.close();
        }
        picker.close();
    }

    private HttpRequest.Builder post(String path, String body) {
        return HttpRequest.newBuilder(envoy.uri(path))
                .header("content-type", "application/json")
                .POST(BodyPublishers.ofString(body));
    }

    private static HttpResponse<String> send(HttpRequest.Builder request) throws Exception {
        return CLIENT.send(request.build(), BodyHandlers.ofString());
    }

    @ParameterizedTest
    @EnumSource
    void engineGetsIdenticalBytesFromTinyTo6Mb(Mode mode) throws Exception {
        MockEngine engine = start(mode);
        String answer = "{\"text\":\"" + "y".repeat(300_000) + "\"}";
        engine.answer = exchange -> MockEngine.send(exchange, answer);
        String quirky = "{ \"z\" : 9007199254740993,\n\"prompt\":\"\\u00e9 é\\/\", \"model\":\"m\", \"t\":1.0e0 }";

        for (String body : new String[] {quirky, chat("0123456789é".repeat(500_000))}) {
            byte[] bytes = body.getBytes(UTF_8);
            HttpRequest.Builder sized = post(CHAT + "?x=1", body);
            HttpRequest.Builder chunked =
                    sized.copy().POST(BodyPublishers.ofInputStream(() -> new ByteArrayInputStream(bytes)));
            for (HttpRequest.Builder request : new HttpRequest.Builder[] {sized, chunked}) {
                HttpResponse<String> response = send(request);

                assertThat(response.statusCode()).isEqualTo(200);
                assertThat(response.body().equals(answer)).isTrue();
                assertThat(Arrays.mismatch(engine.seen.remove(0).body(), bytes)).isEqualTo(-1);
            }
        }
        assertThat(send(HttpRequest.newBuilder(envoy.uri("/v1/models"))).statusCode())
                .isEqualTo(200);
        picker.awaitIdle();
    }

    @Test
    void withoutResponseBodiesARequestStillCountsUntilItsAnswerEnds() throws Exception {
        UnaryOperator<String> edit =
                config -> config.replace("response_body_mode: FULL_DUPLEX_STREAMED", "response_body_mode: NONE");
        var counted = new CountDownLatch(1);
        start(edit).answer = exchange -> {
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write(EVENT.getBytes(UTF_8));
            exchange.getResponseBody().flush();
            MockEngine.await(counted);
            exchange.close();
        };

        try (InputStream answer = CLIENT.send(post(CHAT, chat("a")).build(), BodyHandlers.ofInputStream())
                .body()) {
            assertThat(answer.read()).isEqualTo('d');
            assertThat(send(HttpRequest.newBuilder(envoy.uri(CHAT)).POST(BodyPublishers.ofString("{")))
                            .statusCode())
                    .isEqualTo(400);
            assertThat(picker.inFlight()).containsExactly(1);
            counted.countDown();
            assertThat(answer.readAllBytes()).isNotEmpty();
            picker.awaitIdle();
        }
        assertThat(picker.sum("llm_d_epp_request_duration_seconds_count")).isOne();
    }

    @ParameterizedTest
    @EnumSource(names = {"DUPLEX", "BUFFERED"})
    void eventsReachTheClientWhileTheEngineStillWorksAndLeavingFreesTheCount(Mode mode) throws Exception {
        var clientHasFirst = new CountDownLatch(1);
        start(mode).answer = exchange -> {
            exchange.getResponseHeaders().set("content-type", "text/event-stream");
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().write(EVENT.getBytes(UTF_8));
            exchange.getResponseBody().flush();
            MockEngine.await(clientHasFirst);
            exchange.getResponseBody().write(USAGE.getBytes(UTF_8));
            exchange.close();
        };
        HttpRequest request = post(COMPLETIONS, completion("a")).build();
        InputStream staying = CLIENT.send(request, BodyHandlers.ofInputStream()).body();
        InputStream leaving = CLIENT.send(request, BodyHandlers.ofInputStream()).body();

        assertThat(staying.readNBytes(EVENT.length())).asString(UTF_8).isEqualTo(EVENT);
        assertThat(picker.inFlight()).containsExactly(2);
        leaving.close();
        eventually(() -> assertThat(picker.inFlight()).containsExactly(1));
        clientHasFirst.countDown();

        assertThat(staying.readAllBytes()).asString(UTF_8).isEqualTo(USAGE);
        picker.awaitIdle();
        assertThat(picker.sum("llm_d_epp_request_output_tokens_sum")).isEqualTo(5);
    }

    @ParameterizedTest
    @EnumSource(names = {"DUPLEX", "BUFFERED"})
    void requestGoesToThePickedRankAndAConversationStaysThere(Mode mode) throws Exception {
        MockEngine busy = start(2, mode, TestPicker.THREE_SCORERS);
        busy.metrics = MockEngine.page(0, "vllm:kv_cache_usage_perc 0.3");
        eventually(() ->
                assertThat(picker.samples("epp_endpoint_kv_cache_utilization")).containsExactlyInAnyOrder(0.0, 0.3));
        String opening = "long ".repeat(2000);
        send(post(CHAT, chat(opening)));
        picker.engines.get(1).metrics = MockEngine.page(0, "vllm:kv_cache_usage_perc 0.6");
        eventually(() ->
                assertThat(picker.samples("epp_endpoint_kv_cache_utilization")).contains(0.6));

        send(post(CHAT, chat(opening, "answer", "more")));
        send(post(CHAT, chat("unrelated")));

        assertThat(picker.engines.get(1).seen).hasSize(2);
        assertThat(busy.seen)
                .singleElement()
                .satisfies(seen -> assertThat(seen.body()).asString(UTF_8).contains("unrelated"));
    }

    @ParameterizedTest
    @EnumSource(names = {"DUPLEX", "BUFFERED"})
    void refusalsReachTheClientAsJson(Mode mode) throws Exception {
        MockEngine engine = start(1, mode, "--max-body-size=1000");

        HttpResponse<String> broken = send(post(CHAT, "{\"messages\":"));
        HttpResponse<String> large = send(post(CHAT, chat("x".repeat(1000))));

        assertThat(broken.statusCode()).isEqualTo(400);
        assertThat(broken.headers().allValues("content-type")).containsExactly("application/json");
        assertThat(broken.body()).startsWith("{\"error\":{\"message\":").contains("invalid_request_error");
        assertThat(large.statusCode()).isEqualTo(413);
        assertThat(large.headers().firstValue("x-llm-d-request-dropped-reason")).contains("rejected-too-large");
        assertThat(engine.seen).isEmpty();
    }

    @ParameterizedTest
    @EnumSource(names = {"DUPLEX", "BUFFERED"})
    void f13RequestTrailersPass(Mode mode) throws Exception {
        MockEngine engine = start(config -> mode.apply(config)
                .replaceAll("( +)stat_prefix.*", "$0\n$1http_protocol_options: {enable_trailers: true}"));
        String body = completion("a");

        try (var socket = new Socket("127.0.0.1", envoy.uri("/").getPort())) {
            socket.getOutputStream()
                    .write(("POST /v1/completions HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n"
                                    + Integer.toHexString(body.length()) + "\r\n" + body + "\r\n0\r\nx-sum: 1\r\n\r\n")
                            .getBytes(UTF_8));

            assertThat(socket.getInputStream().readNBytes(12)).asString(UTF_8).isEqualTo("HTTP/1.1 200");
        }
        assertThat(engine.seen.get(0).body()).asString(UTF_8).isEqualTo(body);
    }

    @ParameterizedTest
    @EnumSource(names = {"DUPLEX", "BUFFERED"})
    void f18ClientCannotNameItsDestinationEvenWhileThePickerIsDown(Mode mode) throws Exception {
        MockEngine engine = start(mode);
        try (var outsider = new MockEngine("127.0.0.1")) {
            String[] forged = {
                DESTINATION, outsider.address.toString(), "x-prefiller-host-port", outsider.address.toString()
            };
            HttpRequest.Builder[] requests = {
                post(COMPLETIONS, completion("a")).headers(forged),
                post("/unknown", "{}").headers(forged),
                HttpRequest.newBuilder(envoy.uri("/v1/models")).headers(forged)
            };
            for (HttpRequest.Builder request : requests) {
                assertThat(send(request).statusCode()).isEqualTo(200);
            }
            assertThat(engine.seen).hasSize(3).allSatisfy(seen -> {
                assertThat(seen.headers().get(DESTINATION)).containsExactly(picker.address(0));
                assertThat(seen.headers().get("x-prefiller-host-port")).isNull();
            });

            picker.server.close();

            for (HttpRequest.Builder request : requests) {
                assertThat(send(request).statusCode()).isEqualTo(500);
            }
            assertThat(engine.seen).hasSize(3);
            assertThat(outsider.seen).isEmpty();
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"DUPLEX", "BUFFERED", "BUFFERED_BOTH_WAYS"})
    void f15RewriteChangesOnlyTheModelAndTheClientGetsItsNameBack(Mode mode) throws Exception {
        MockEngine engine = start(mode);
        String body =
                "{\"tools\":[{\"z\":9007199254740993,\"model\":\"m\",\"a\":1.0}], \"model\" : \"%s\",\"prompt\":\""
                        + "p".repeat(200_000) + "\"}";
        String answer = "{\"model\":\"%s\",\"text\":\"a-longer-name\"}";
        engine.answer = exchange -> MockEngine.send(exchange, answer.formatted("a-longer-name"));

        var response = send(post(COMPLETIONS, body.formatted("m"))
                .header("x-gateway-model-name-rewrite", "a-longer-name")
                .header("accept-encoding", "gzip"));

        assertThat(response.body()).isEqualTo(answer.formatted("m"));
        MockEngine.Seen seen = engine.seen.get(0);
        assertThat(Arrays.mismatch(seen.body(), body.formatted("a-longer-name").getBytes(UTF_8)))
                .isEqualTo(-1);
        assertThat(seen.headers().keySet()).doesNotContain("Accept-encoding", "X-gateway-model-name-rewrite");
    }

    @ParameterizedTest
    @EnumSource(names = {"DUPLEX", "BUFFERED"})
    void ranksBehindOnePortAreReachedByHeader(Mode mode) throws Exception {
        MockEngine engine = start(1, mode, "--split-engine-ranks");
        engine.metrics = "vllm:num_requests_waiting{engine=\"4\"} 9\nvllm:num_requests_waiting{engine=\"5\"} 0\n";
        eventually(() ->
                assertThat(picker.samples("llm_d_epp_per_endpoint_queue_size")).containsExactly(9.0, 0.0));

        send(post(COMPLETIONS, completion("a")).header("x-data-parallel-rank", "0"));

        assertThat(engine.seen.get(0).headers().get("x-data-parallel-rank")).containsExactly("1");
    }

    @Test
    void shippedConfigStripsTheDestinationEvenIfSomeoneMakesItFailOpen() throws Exception {
        MockEngine engine = start(config -> config.replace("failure_mode_allow: false", "failure_mode_allow: true"));
        picker.server.close();

        var response =
                send(HttpRequest.newBuilder(envoy.uri("/v1/models")).header(DESTINATION, engine.address.toString()));

        assertThat(response.statusCode()).isEqualTo(503);
        assertThat(engine.seen).isEmpty();
    }

    @Test
    void overrideHostWalksTheFallbackListFromTheMetadata() throws Exception {
        String twoPicks =
                TestPicker.config("{type: queue-scorer}, {type: max-score-picker, parameters: {maxNumOfEndpoints: 2}}");
        MockEngine failing = start(2, this::routeByMetadata, twoPicks);
        failing.answer = exchange -> exchange.sendResponseHeaders(503, -1);
        picker.engines.get(1).metrics = MockEngine.page(5, "");
        eventually(() ->
                assertThat(picker.samples("llm_d_epp_per_endpoint_queue_size")).containsExactlyInAnyOrder(0.0, 5.0));
        var counted = new CountDownLatch(1);
        picker.engines.get(1).answer = exchange -> {
            exchange.sendResponseHeaders(200, 0);
            exchange.getResponseBody().flush();
            MockEngine.await(counted);
            exchange.close();
        };

        var response = CLIENT.send(post(COMPLETIONS, completion("a")).build(), BodyHandlers.ofInputStream());

        assertThat(response.statusCode()).isEqualTo(200);
        assertThat(failing.seen).hasSize(1);
        assertThat(picker.inFlight()).containsExactly(0, 1);
        counted.countDown();
        picker.awaitIdle();
    }

    private String routeByMetadata(String config) {
        String hosts = picker.engines.stream()
                .map(engine -> "{endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: "
                        + engine.address.port() + "}}}}")
                .toList()
                .toString();
        return config.replace("cluster: picked_endpoint,", "cluster: listed, retry_policy: {retry_on: 5xx},")
                + """
                    - name: listed
                      type: STATIC
                      load_assignment: {cluster_name: listed, endpoints: [{lb_endpoints: %s}]}
                      load_balancing_policy:
                        policies:
                          - typed_extension_config:
                              name: envoy.load_balancing_policies.override_host
                              typed_config:
                                "@type": type.googleapis.com/envoy.extensions.load_balancing_policies.override_host.v3.OverrideHost
                                override_host_sources:
                                  - metadata: {key: envoy.lb, path: [{key: x-gateway-destination-endpoint}]}
                                selected_host_key: {key: envoy.lb, path: [{key: x-gateway-destination-endpoint-served}]}
                                fallback_policy:
                                  policies:
                                    - typed_extension_config:
                                        name: envoy.load_balancing_policies.round_robin
                                        typed_config:
                                          "@type": type.googleapis.com/envoy.extensions.load_balancing_policies.round_robin.v3.RoundRobin
                """.formatted(hosts);
    }
}
