package io.epp.server;

import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.server.ModelEngines.ask;
import static io.epp.server.ModelEngines.serving;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import io.epp.server.log.Logging;
import io.epp.server.support.Closer;
import io.epp.testing.ApiServer;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import java.net.Socket;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.slf4j.LoggerFactory;

/** Caps, eviction and usage records, behind the real fronts. */
class TenantsTest {
    private static final String TENANT = "x-llm-d-inference-fairness-id";
    private static final String BODY = ask("a", "hi");

    private final Closer closer = new Closer();

    @AfterEach
    void stop() {
        closer.close();
    }

    private TestPicker picker(String... flags) throws Exception {
        return closer.own(new TestPicker(
                List.of(serving("a")),
                Stream.concat(Stream.of("--http-port=0"), Stream.of(flags)).toArray(String[]::new)));
    }

    private static HttpResponse<String> send(TestPicker picker, String tenant) throws Exception {
        return new HttpCaller(picker.server.httpPort()).post(COMPLETIONS, BODY, TENANT, tenant);
    }

    @Test
    void aCapOnRequestsHoldsAcrossReplicas() throws Exception {
        String[] flags = {
            closer.own(new Valkey()).flag(),
            TestPicker.config(
                    "{type: tenant-caps, parameters: {maxRequestsInFlight: 1, tenants: {free: {maxRequestsInFlight: 0}}}}")
        };
        TestPicker one = picker(flags);
        TestPicker other = picker(flags);
        GatewayStream running = one.open().headers(COMPLETIONS, TENANT, "t").body(BODY, true);
        running.destination();
        one.open().headers(COMPLETIONS, TENANT, "free").body(BODY, true).destination();

        assertThat(send(one, "t").statusCode()).isEqualTo(429);
        assertThat(send(one, "free").statusCode()).isEqualTo(200);
        assertThat(send(one, "another").statusCode()).isEqualTo(200);
        eventually(() -> assertThat(send(other, "t").statusCode()).isEqualTo(429));
        running.finish();
        eventually(() -> assertThat(send(other, "t").statusCode()).isEqualTo(200));
    }

    @Test
    void aCapOnTokensGoesByTheEnginesCountsAndSaysWhenToReturn() throws Exception {
        String[] flags = {
            closer.own(new Valkey()).flag(),
            TestPicker.config("{type: tenant-caps, parameters: {maxTokensPerMinute: 150}}")
        };
        TestPicker one = picker(flags);
        TestPicker other = picker(flags);
        eventually(() -> assertThat(other.sum("epp_state_peers")).isOne());

        assertThat(send(one, "t").statusCode()).isEqualTo(200);
        assertThat(send(one, "t").statusCode()).isEqualTo(200);
        one.awaitIdle();
        HttpResponse<String> refused = send(one, "t");
        assertThat(refused.statusCode()).isEqualTo(429);
        assertThat(refused.headers().firstValue("retry-after")).contains("21");
        double heard = other.sum("epp_state_messages_total", "tenants");
        eventually(() ->
                assertThat(other.sum("epp_state_messages_total", "tenants")).isGreaterThan(heard + 1));
        assertThat(send(other, "t").statusCode()).isEqualTo(429);
        one.clock.advance(Duration.ofSeconds(21));
        assertThat(send(one, "t").statusCode()).isEqualTo(200);
    }

    @Test
    void envoyLogsTheUsageRecordAndTheReportersAttribute(@TempDir Path folder) throws Exception {
        TestPicker picker = picker(
                "--secure-serving",
                TestPicker.config(
                        "{type: request-attribute-reporter, parameters: {attributes: [{key: {name: cost}, expression: 'usage.prompt_tokens + 2 * usage.completion_tokens'}]}}"));
        Path log = folder.resolve("access.log");
        String logging =
                "$0\n                access_log: [{name: file, typed_config: {'@type': type.googleapis.com/envoy.extensions.access_loggers.file.v3.FileAccessLog, path: '"
                        + log
                        + "', log_format: {text_format_source: {inline_string: 'cost=%DYNAMIC_METADATA(envoy.lb:cost)% %DYNAMIC_METADATA(epp.usage)%'}}}}]";
        var envoy = closer.own(
                new Envoy(picker.server.grpcPort(), config -> config.replaceFirst("stat_prefix: inference", logging)));

        assertThat(new HttpCaller(envoy.uri("/").getPort())
                        .post(COMPLETIONS, BODY, TENANT, "team")
                        .statusCode())
                .isEqualTo(200);
        eventually(() -> assertThat(Files.readString(log))
                .contains("cost=130", "\"tenant\":\"team\"", "\"promptTokens\":70", picker.address(0)));
    }

    @Test
    void eachRequestIsLoggedOnceAndAnAnswerWithoutUsageIsEstimated() throws Exception {
        MockEngine engine = closer.own(serving("a"));
        TestPicker picker = closer.own(new TestPicker(List.of(engine), "--http-port=0", "--usage-log"));
        var lines = new ListAppender<ILoggingEvent>();
        var logger = (ch.qos.logback.classic.Logger) LoggerFactory.getLogger(Logging.USAGE_LOGGER);
        logger.setLevel(ch.qos.logback.classic.Level.INFO);
        lines.start();
        logger.addAppender(lines);
        closer.own(() -> logger.detachAppender(lines));

        send(picker, "team");
        picker.awaitIdle();
        new HttpCaller(picker.server.httpPort()).get("/v1/responses/resp_" + engine.address.port() + "_1");
        picker.awaitIdle();
        engine.answer =
                exchange -> MockEngine.send(exchange, "{\"choices\":[{\"text\":\"" + "word ".repeat(100) + "\"}]}");
        new HttpCaller(picker.server.httpPort()).post(COMPLETIONS, BODY, "x-llm-d-inference-objective", "no-such");
        eventually(() -> assertThat(lines.list).hasSize(3));

        assertThat(lines.list.get(0).getKeyValuePairs().toString())
                .contains("tenant=\"team\"", "completionTokens=\"30\"", "estimated=\"false\"", "outcome=\"completed\"");
        assertThat(lines.list.get(1).getKeyValuePairs().toString())
                .as("a stored answer is not billed again")
                .contains("promptTokens=\"0\"");
        assertThat(lines.list.get(2).getKeyValuePairs().toString())
                .contains("estimated=\"true\"")
                .containsPattern("completionTokens=\"\\d{2,3}\"");
        assertThat(picker.sum("epp_usage_estimated_total")).isOne();
        assertThat(picker.sum("epp_unknown_objectives_total")).isOne();
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aHigherPriorityEndsARunningSheddableRequest(boolean throughEnvoy) throws Exception {
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        MockEngine engine = closer.own(new MockEngine("127.0.0.1"));
        api.apply(
                namespace,
                FleetIT.poolText("chat", engine.address.port(), 9002)
                        + "---\n{apiVersion: llm-d.ai/v1alpha2, kind: InferenceObjective, metadata: {name: batch}, spec: {priority: -1, poolRef: {name: chat}}}\n");
        api.startPod(namespace, "pod", "127.0.0.1", Map.of("pool", "chat"));
        var picker = closer.own(new TestPicker(
                0,
                "--kubeconfig=" + api.adminKubeconfig(),
                "--pool-namespace=" + namespace,
                "--pool-name=chat",
                "--metrics-endpoint-auth=false",
                "--http-port=0",
                "--secure-serving",
                FlowControlTest.ONE_AT_A_TIME.replace("maxRequests: 2", "enableEviction: true")));
        eventually(() ->
                assertThat(TestPicker.health(picker.server.healthPort(), "")).isEqualTo(ServingStatus.SERVING));
        var caller = new HttpCaller(
                throughEnvoy
                        ? closer.own(new Envoy(picker.server.grpcPort(), config -> config))
                                .uri("/")
                                .getPort()
                        : picker.server.httpPort());
        engine.answer = exchange -> {
            MockEngine.await(new CountDownLatch(engine.seen.size() == 1 ? 1 : 0));
            MockEngine.send(exchange, "{}");
        };

        try (Socket batch =
                caller.raw(HttpCaller.rawChat(GatewayStream.chat("slow"), "x-llm-d-inference-objective: batch\r\n"))) {
            eventually(() -> assertThat(engine.seen).hasSize(1));
            assertThat(caller.chat(GatewayStream.chat("urgent")).statusCode()).isEqualTo(200);
            assertThat(new String(batch.getInputStream().readNBytes(12), StandardCharsets.UTF_8))
                    .isEqualTo("HTTP/1.1 429");
        }
        assertThat(picker.sum("llm_d_epp_flow_control_revocations_total", "confirmed"))
                .isOne();
        assertThat(picker.sum("epp_failing_endpoints")).isZero();
    }
}
