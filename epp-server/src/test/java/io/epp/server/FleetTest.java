package io.epp.server;

import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.server.ModelEngines.ask;
import static io.epp.server.ModelEngines.serving;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.scheduling.api.Scorer;
import io.epp.server.cli.EppCommand;
import io.epp.server.support.Closer;
import io.epp.testing.RealParts;
import io.grpc.ManagedChannel;
import io.grpc.health.v1.HealthCheckResponse.ServingStatus;
import io.grpc.netty.NettyChannelBuilder;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.net.ConnectException;
import java.net.Socket;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Many pools in one picker, from an endpoints file. */
class FleetTest {
    private static final String CONFIG = "apiVersion: llm-d.ai/v1\nkind: EndpointPickerConfig\nplugins: [{type: %s}]\n";

    @TempDir
    Path folder;

    private final Closer closer = new Closer();
    private final MockEngine red = closer.own(serving("red-model"));
    private final MockEngine blue = closer.own(serving("blue-model"));
    private final int redPort = RealParts.freePort();
    private final int bluePort = RealParts.freePort();

    FleetTest() throws IOException {}

    @AfterEach
    void stop() {
        closer.close();
    }

    private static String pool(String name, int port, MockEngine... engines) {
        return Stream.of(engines)
                .map(engine -> "{name: e%d, address: 127.0.0.1, port: %1$d}".formatted(engine.address.port()))
                .collect(Collectors.joining(
                        ", ", "  - {name: %s, port: %d, endpoints: [".formatted(name, port), "]}\n"));
    }

    private void save(String file, String text) throws IOException {
        Files.move(
                Files.writeString(folder.resolve("draft"), text), folder.resolve(file), StandardCopyOption.ATOMIC_MOVE);
    }

    private void list(String... pools) throws IOException {
        save("pools", "pools:\n" + String.join("", pools));
    }

    private TestPicker start(String... more) throws Exception {
        list(pool("red", redPort, red), pool("blue", bluePort, blue));
        var picker = closer.own(new TestPicker(
                0,
                Stream.concat(
                                Stream.of(
                                        "--endpoints-file=" + folder.resolve("pools"),
                                        "--config-dir=" + folder,
                                        "--http-port=0"),
                                Stream.of(more))
                        .toArray(String[]::new)));
        ModelEngines.awaitLists(picker);
        return picker;
    }

    private GatewayStream post(int port, String model) {
        return open(port).headers(COMPLETIONS).body(ask(model, "hi"), true);
    }

    private GatewayStream open(int port) {
        ManagedChannel channel =
                NettyChannelBuilder.forAddress("127.0.0.1", port).usePlaintext().build();
        closer.own(channel::shutdownNow);
        return new GatewayStream(channel);
    }

    private static JsonNode debug(TestPicker picker, String route) throws Exception {
        return JsonMapper.shared()
                .readTree(new HttpCaller(picker.server.metricsPort())
                        .get("/debug/" + route)
                        .body())
                .get(route.replaceFirst("\\?.*", ""));
    }

    private static void awaitStates(TestPicker picker, String... states) throws Exception {
        eventually(() -> assertThat(debug(picker, "pools")
                        .valueStream()
                        .map(pool -> pool.get("name").asString() + " "
                                + pool.get("state").asString()))
                .containsExactly(states));
    }

    @Test
    void aPortNamesItsPoolAndTheSharedPortAndTheFrontGoByModel() throws Exception {
        int shared = RealParts.freePort();
        TestPicker picker = start("--shared-port=" + shared);
        var front = new HttpCaller(picker.server.httpPort());

        assertThat(post(redPort, "blue-model").destination()).isEqualTo(red.address.toString());
        assertThat(post(bluePort, "anything").destination()).isEqualTo(blue.address.toString());
        assertThat(post(shared, "blue-model").destination()).isEqualTo(blue.address.toString());
        assertThat(post(shared, "green-model").refusal().getStatus().getCodeValue())
                .isEqualTo(404);
        assertThat(post(picker.server.grpcPort(), "red-model")
                        .refusal()
                        .getStatus()
                        .getCodeValue())
                .isEqualTo(503);
        assertThat(picker.sum("epp_requests_without_pool_total", "unknown_model"))
                .isOne();
        eventually(() -> assertThat(open(shared)
                        .get("/v1/models", ":method", "GET")
                        .refusal()
                        .getBody()
                        .toStringUtf8())
                .contains("red-model", "blue-model"));
        String id = JsonMapper.shared()
                .readTree(front.post("/v1/responses", ask("blue-model", "hi")).body())
                .get("id")
                .asString();
        assertThat(front.get("/v1/responses/" + id).statusCode()).isEqualTo(200);
        assertThat(red.seen).isEmpty();
        assertThat(front.get("/v1/models").body()).contains("red-model", "blue-model");

        assertThat(picker.sum("llm_d_epp_inflight_requests", "pool=\"red\"")).isOne();
        assertThat(picker.sum("inference_pool_ready_pods", "pool=\"blue\"")).isOne();
        assertThat(picker.metricsPage().lines().filter(line -> line.startsWith("# TYPE")))
                .doesNotHaveDuplicates();
        assertThat(debug(picker, "endpoints").findValuesAsString("pool")).containsExactly("red", "blue");
        assertThat(debug(picker, "decisions?pool=red").findValuesAsString("pool"))
                .containsExactly("red");
    }

    @Test
    void poolsComeAndGoWhileAnOpenStreamRunsToItsEnd() throws Exception {
        TestPicker picker = start();
        GatewayStream open = post(redPort, "red-model");
        open.destination();
        open.returnedBody();

        list(pool("blue", bluePort, blue));
        awaitStates(picker, "blue serving");
        assertThatThrownBy(() -> new Socket("127.0.0.1", redPort).close()).isInstanceOf(ConnectException.class);
        assertThat(picker.metricsPage()).doesNotContain("\"red\"");
        assertThat(open.responseHeaders(200, "application/json")
                        .responseBody("{}", true)
                        .finish())
                .hasSize(2);

        list(pool("blue", bluePort, blue), pool("green", redPort, blue));
        awaitStates(picker, "blue serving", "green serving");
        assertThat(post(redPort, "red-model").destination()).isEqualTo(blue.address.toString());
    }

    @Test
    void aBrokenConfigOrAWrongPortIsReportedAndSendsNoRequestAstray() throws Exception {
        save("red.yaml", CONFIG.formatted("no-such-scorer"));
        TestPicker picker = start();
        list(
                pool("red", redPort, red),
                pool("blue", bluePort, blue),
                pool("late", bluePort, red),
                pool("wrong", picker.server.metricsPort(), red));

        awaitStates(picker, "red broken", "blue shares_port", "late shares_port", "wrong no_port");
        assertThat(picker.sum("epp_pools", "broken")).isOne();
        assertThat(debug(picker, "checks").toString())
                .contains("no-such-scorer", "the pool blue names its port", "cannot listen");
        assertThat(TestPicker.health(picker.server.healthPort(), "readiness")).isEqualTo(ServingStatus.SERVING);
        assertThat(post(redPort, "red-model").refusal().getStatus().getCodeValue())
                .isEqualTo(503);
        ModelEngines.awaitLists(picker);
        assertThat(post(bluePort, "red-model").destination()).isEqualTo(red.address.toString());
        assertThat(post(bluePort, "blue-model").destination()).isEqualTo(blue.address.toString());

        var out = new StringWriter();
        assertThat(EppCommand.commandLine()
                        .setOut(new PrintWriter(out))
                        .execute("doctor", "--endpoints-file=" + folder.resolve("pools"), "--config-dir=" + folder))
                .isOne();
        assertThat(out.toString()).contains("Pool blue", "no-such-scorer", "Pools with failures: red, blue, late");

        save("red.yaml", CONFIG.formatted("queue-scorer"));
        awaitStates(picker, "red serving", "blue shares_port", "late shares_port", "wrong no_port");
        assertThat(post(redPort, "red-model").destination()).isEqualTo(red.address.toString());
    }

    @Test
    void aPoolsOwnConfigAppliesWhileItsFileExists() throws Exception {
        TestPicker picker = start();
        Callable<List<Boolean>> hasQueueScorer = () -> picker.server.pools().running().stream()
                .map(pool -> pool.view().policy().get().ofKind(Scorer.class).stream()
                        .anyMatch(scorer -> scorer.name().equals("queue-scorer")))
                .toList();

        save("blue.yaml", CONFIG.formatted("queue-scorer"));
        eventually(() -> assertThat(hasQueueScorer.call()).containsExactly(false, true));
        Files.delete(folder.resolve("blue.yaml"));
        eventually(() -> assertThat(hasQueueScorer.call()).containsExactly(false, false));
    }

    @Test
    void aPoolThatHasScaledToZeroQueuesItsOwnRequestsAndNoOthers() throws Exception {
        TestPicker picker = start(FlowControlTest.ONE_AT_A_TIME);
        var front = new HttpCaller(picker.server.httpPort());
        eventually(() -> assertThat(picker.server.pools().byModel().models()).contains("red-model"));
        list(pool("red", redPort), pool("blue", bluePort, blue));
        eventually(() -> assertThat(picker.sum("llm_d_epp_ready_endpoints", "pool=\"red\""))
                .isZero());

        var waiting = front.postLater(COMPLETIONS, ask("red-model", "hi"), HttpResponse.BodyHandlers.ofString());
        eventually(() -> assertThat(picker.sum("llm_d_epp_flow_control_queue_size", "pool=\"red\""))
                .isOne());
        assertThat(front.post(COMPLETIONS, ask("blue-model", "hi")).statusCode())
                .isEqualTo(200);
        list(pool("red", redPort, red), pool("blue", bluePort, blue));
        assertThat(waiting.get().statusCode()).isEqualTo(200);
    }

    @Test
    void aPoolThatHoldsTheMemoryIsRefusedAndItsNeighbourIsNot() throws Exception {
        TestPicker picker = start("--max-held-bodies-size=8MiB", "--max-body-size=2MiB");
        for (int i = 0; i < 20; i++) {
            post(bluePort, "blue-model").destination();
        }
        String part = "x".repeat(1 << 20);
        while (picker.sum("epp_held_body_bytes") <= 4 << 20) {
            double before = picker.sum("epp_held_body_bytes");
            open(redPort)
                    .headers(COMPLETIONS, "content-length", "" + (part.length() + 1))
                    .body(part, false);
            eventually(
                    () -> assertThat(picker.sum("epp_held_body_bytes")).isGreaterThanOrEqualTo(before + part.length()));
        }

        assertThat(post(redPort, "red-model").refusal().getBody().toStringUtf8())
                .contains("more than its share");
        assertThat(post(bluePort, "blue-model").destination()).isEqualTo(blue.address.toString());
    }
}
