package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.support.Closer;
import io.epp.testing.RealParts;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** The exposition, the alerts and the dashboard, under the real promtool and Prometheus. */
class PrometheusIT {
    /** What the Go pickers' dashboards and alerts query. */
    private static final List<String> PEERS_SERIES = Stream.of(
                    Stream.of(
                                    "request_total",
                                    "request_error_total",
                                    "request_duration_seconds_bucket",
                                    "request_sizes_bucket",
                                    "response_sizes_bucket",
                                    "input_tokens_bucket",
                                    "output_tokens_bucket")
                            .flatMap(name -> Stream.of("inference_objective_" + name, "inference_model_" + name)),
                    Stream.of("average_kv_cache_utilization", "average_queue_size", "per_pod_queue_size")
                            .map(name -> "inference_pool_" + name),
                    Stream.of(
                                    "queue_size",
                                    "queue_bytes",
                                    "request_queue_duration_seconds_bucket",
                                    "request_enqueue_duration_seconds_bucket",
                                    "dispatch_cycle_duration_seconds_bucket",
                                    "pool_saturation")
                            .map(name -> "inference_extension_flow_control_" + name))
            .flatMap(names -> names)
            .toList();

    @TempDir
    Path folder;

    private static String promtool(int expectedStatus, String input, String... arguments) throws Exception {
        Process process = new ProcessBuilder(
                        Stream.concat(Stream.of(RealParts.program("promtool").toString()), Stream.of(arguments))
                                .toList())
                .redirectErrorStream(true)
                .start();
        try (var in = process.getOutputStream()) {
            in.write(input.getBytes(UTF_8));
        }
        String said = new String(process.getInputStream().readAllBytes(), UTF_8);
        assertThat(process.waitFor()).as(said).isEqualTo(expectedStatus);
        return said;
    }

    @Test
    void alertsPassTheirUnitTests() throws Exception {
        Path tests = RealParts.repository().resolve("epp-server/src/test/resources/alerts-test.yaml");

        assertThat(promtool(0, "", "test", "rules", tests.toString())).contains("SUCCESS");
        assertThat(Files.readString(tests))
                .contains(Pattern.compile("alert: (\\w+)")
                        .matcher(Files.readString(RealParts.repository().resolve("deploy/alerts.yaml")))
                        .results()
                        .map(found -> found.group(1))
                        .toList());
    }

    @Test
    void chartsRulesPassTheSameTestsAndSeeOnlyTheirOwnPicker() throws Exception {
        String monitored = "metrics.prometheusRule.enabled=true,metrics.serviceMonitor.enabled=true";
        Files.writeString(
                folder.resolve("any.yaml"),
                Helm.template(monitored, "metrics.prometheusRule.matchers=job=\"j\"")
                        .tree("PrometheusRule")
                        .get("spec")
                        .toString());
        Files.writeString(
                folder.resolve("own.yaml"),
                Helm.template(monitored).tree("PrometheusRule").get("spec").toString());
        Path same = Files.writeString(
                folder.resolve("same-test.yaml"),
                Files.readString(RealParts.repository().resolve("epp-server/src/test/resources/alerts-test.yaml"))
                        .replaceFirst("rule_files: .*", "rule_files: [any.yaml]"));
        Path scoped = Files.writeString(folder.resolve("own-test.yaml"), """
                rule_files: [own.yaml]
                tests:
                  - interval: 1m
                    input_series:
                      - {series: 'llm_d_epp_info{namespace="serving", job="other-epp"}', values: 1x20}
                      - {series: 'epp_leader{namespace="serving", job="other-epp"}', values: 0x20}
                      - {series: 'epp_check_failures{namespace="other", job="llama-epp", check="idle_rank"}', values: 1x20}
                    alert_rule_test:
                      - {eval_time: 15m, alertname: EppNoLeader}
                      - {eval_time: 15m, alertname: EppRankIdle}
                      - eval_time: 15m
                        alertname: EppDown
                        exp_alerts:
                          - exp_labels: {namespace: serving, job: llama-epp, severity: critical}
                            exp_annotations: {summary: "No replica of the picker answers Prometheus."}
                """);

        assertThat(promtool(0, "", "test", "rules", same.toString(), scoped.toString()))
                .contains("SUCCESS");
    }

    @Test
    void prometheusScrapesTheDemoAndEveryQueryOfTheDashboardHasData() throws Exception {
        RealParts.program("prometheus");
        Files.writeString(
                folder.resolve("policy.yaml"),
                ConfigLoader.shippedText("precise.yaml") + "featureGates: [flowControl]\n");
        try (var closer = new Closer()) {
            Jar demo = closer.own(new Jar(
                    folder,
                    "512m",
                    Map.of(),
                    List.of("demo", "--disaggregated", "--kv-events", "--config-file=policy.yaml", "--requests=2000")));
            eventually(() -> assertThat(demo.out()).contains("Workload:"));
            Matcher ports = Pattern.compile("HTTP at [\\d.]+:(\\d+).*metrics at http://[\\d.]+:(\\d+)")
                    .matcher(demo.out());
            assertThat(ports.find()).isTrue();
            HttpCaller prometheus = startPrometheus(ports.group(2), closer);
            new HttpCaller(Integer.parseInt(ports.group(1))).chat("{");

            // Status 3 means that the page parses and has remarks on style. The Go pickers' prefix draws one: promtool
            // takes its "d" for days.
            assertThat(promtool(3, TestPicker.metricsPage(Integer.parseInt(ports.group(2))), "check", "metrics")
                            .lines())
                    .allMatch(line -> line.matches("llm_d_\\w+ metric names should not contain abbreviated units"));
            List<String> queries = new ArrayList<>(JsonMapper.shared()
                    .readTree(RealParts.repository().resolve("deploy/grafana-dashboard.json"))
                    .findValuesAsString("expr"));
            assertThat(queries).hasSizeGreaterThan(20);
            queries.addAll(PEERS_SERIES);
            // The alert EppDown rests on this series.
            queries.add("llm_d_epp_info");
            eventually(() -> {
                queries.removeIf(query -> hasData(
                        prometheus,
                        query.replace("$job", "epp").replace("$pool", ".*").replace("$__rate_interval", "1m")));
                assertThat(queries).isEmpty();
            });
        }
    }

    /** The queries are those of llm-d's guides for KEDA. */
    @Test
    void anAutoscalerSeesTheLoadEvenWhileTheEnginesPagesFail() throws Exception {
        try (var closer = new Closer()) {
            MockEngine prefill = closer.own(new MockEngine("127.0.0.1"));
            MockEngine decode = closer.own(new MockEngine("127.0.0.1"));
            decode.models = exchange -> MockEngine.send(exchange, "{\"data\":[{\"id\":\"m\"}]}");
            String entry = "{name: %s-0, address: 127.0.0.1, port: %d, labels: {llm-d.ai/role: %1$s}}";
            Path pool = Files.writeString(
                    folder.resolve("pool.yaml"),
                    "endpoints: [" + entry.formatted("prefill", prefill.address.port()) + ","
                            + entry.formatted("decode", decode.address.port()) + "]");
            var picker = closer.own(
                    new TestPicker(0, "--endpoints-file=" + pool, "--pool-name=chat", "--feature-gates=flowControl"));
            HttpCaller prometheus = startPrometheus("" + picker.server.metricsPort(), closer);
            picker.awaitScrapes();
            eventually(() -> assertThat(picker.server
                            .pools()
                            .running()
                            .get(0)
                            .view()
                            .models()
                            .catalog()
                            .lists("m"))
                    .isTrue());
            picker.post(GatewayStream.CHAT, SplitRig.longChat(1, "\"stream\":true,"))
                    .destination();
            decode.metrics = MockEngine.page(20, "");
            eventually(() -> assertThat(picker.sum("llm_d_epp_flow_control_pool_saturation", "effective"))
                    .isGreaterThan(1));
            picker.post(GatewayStream.CHAT, GatewayStream.chat("waits"));
            List<String> queries = List.of(
                    "max(llm_d_epp_flow_control_pool_saturation{inference_pool=\"chat\"}) > 0.7",
                    "llm_d_epp_flow_control_pool_saturation{stage=\"prefill\"} < 0.7",
                    "sum(llm_d_epp_flow_control_queue_size{model_name=\"m\"}) == 1",
                    "sum(llm_d_epp_request_running{model_name=\"m\"}) == 1",
                    "sum(llm_d_epp_inflight_tokens{producer_name=\"inflight-load-producer\",endpoint_name=~\".*prefill.*\"}) > 3000");
            eventually(() -> assertThat(queries).allMatch(query -> hasData(prometheus, query)));

            prefill.close();
            decode.close();
            eventually(() -> {
                picker.clock.advance(Duration.ofMillis(10));
                Thread.sleep(10);
                assertThat(hasData(prometheus, "llm_d_epp_flow_control_stale_endpoints{stage=\"effective\"} == 2"))
                        .isTrue();
            });
            assertThat(queries).allMatch(query -> hasData(prometheus, query));
        }
    }

    private HttpCaller startPrometheus(String target, Closer closer) throws Exception {
        Path config = Files.writeString(
                folder.resolve("prometheus.yaml"),
                "global: {scrape_interval: 1s}\nscrape_configs: [{job_name: epp, static_configs: [{targets: ['127.0.0.1:"
                        + target + "']}]}]");
        var prometheus = new HttpCaller(RealParts.freePort());
        Process process = new ProcessBuilder(
                        RealParts.program("prometheus").toString(),
                        "--config.file=" + config,
                        "--storage.tsdb.path=" + folder.resolve("data"),
                        "--web.listen-address=127.0.0.1:" + prometheus.port())
                .redirectErrorStream(true)
                .redirectOutput(folder.resolve("prometheus.log").toFile())
                .start();
        closer.<AutoCloseable>own(() -> process.destroyForcibly().waitFor());
        return prometheus;
    }

    private static boolean hasData(HttpCaller prometheus, String query) {
        try {
            JsonNode value = JsonMapper.shared()
                    .readTree(prometheus
                            .get("/api/v1/query?query=" + URLEncoder.encode(query, UTF_8))
                            .body())
                    .at("/data/result/0/value/1");
            return value.isString() && !value.asString().equals("NaN");
        } catch (Exception stillStarting) {
            return false;
        }
    }
}
