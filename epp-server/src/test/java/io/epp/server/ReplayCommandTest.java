package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.epp.scheduling.config.ConfigLoader;
import io.epp.server.cli.EppCommand;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class ReplayCommandTest {
    @TempDir
    Path folder;

    private final StringWriter out = new StringWriter();
    private final StringWriter err = new StringWriter();

    private int replay(String... flags) {
        return EppCommand.commandLine()
                .setOut(new PrintWriter(out, true))
                .setErr(new PrintWriter(err, true))
                .execute(Stream.concat(Stream.of("replay", "--requests=200"), Stream.of(flags))
                        .toArray(String[]::new));
    }

    @Test
    void printsATableForEachWorkloadAndPoolSizeThenASummary() {
        assertThat(replay(
                        "--workload=hot",
                        "--requests=100",
                        "--workload=none",
                        "--engines=2,3",
                        "--policy=default,sglang"))
                .isZero();

        assertThat(out.toString())
                .contains("hot on 2 engines", "none on 3 engines", "Capacity as a percentage", "simulated")
                .containsPattern("\nsglang +\\d+\\.\\d\\d +\\d+% ");
    }

    @Test
    void configFileRunsBesideTheDefaultsAndTheSamePolicyScoresTheSame() throws Exception {
        Path config = Files.writeString(folder.resolve("mine.yaml"), ConfigLoader.defaultText());

        assertThat(replay("--workload=zipf", "--config-file=" + config, "--rate=3", "--json"))
                .isZero();

        JsonNode comparison = JsonMapper.shared().readTree(out.toString()).at("/comparisons/0");
        assertThat(comparison
                        .get("rows")
                        .valueStream()
                        .map(row -> row.get("policy").asString()))
                .containsExactly(config.toString(), "default", "go-default");
        assertThat(comparison.at("/rows/0/atRate")).isEqualTo(comparison.at("/rows/1/atRate"));
        assertThat(comparison.at("/rows/0/atRate/rate").asDouble()).isEqualTo(3);
        assertThat(comparison.at("/slo/ttftMillis").asInt()).isEqualTo(2000);
    }

    @Test
    void configWithThePreciseProducerGetsEventsAsTheNamedPolicyDoes() throws Exception {
        Path config = Files.writeString(folder.resolve("mine.yaml"), ConfigLoader.shippedText("precise.yaml"));

        assertThat(replay(
                        "--workload=agent",
                        "--engines=2",
                        "--kv-tokens=40000",
                        "--cpu-tokens=400000",
                        "--rate=0.5",
                        "--config-file=" + config,
                        "--policy=precise,default",
                        "--json"))
                .isZero();

        JsonNode rows = JsonMapper.shared().readTree(out.toString()).at("/comparisons/0/rows");
        assertThat(rows.at("/0/atRate")).isEqualTo(rows.at("/1/atRate")).isNotEqualTo(rows.at("/2/atRate"));
    }

    @Test
    void reportHasACurveForEachPolicyLoadsNothingAndKeepsNamesAsText() throws Exception {
        Path config = Files.writeString(folder.resolve("<script>%s.yaml"), ConfigLoader.defaultText());
        Path report = folder.resolve("report.html");

        assertThat(replay("--workload=burst", "--config-file=" + config, "--report=" + report))
                .isZero();

        String page = Files.readString(report);
        assertThat(page).contains("&lt;script&gt;%s.yaml").doesNotContain("<script", "src=", "href=", "NaN");
        assertThat(page.split("<polyline points=\"\\d", -1)).hasSize(3 * 3 + 1);
    }

    @Test
    void badTraceLineIsReportedWithItsNumber() throws Exception {
        Path trace = Files.writeString(folder.resolve("t.jsonl"), """
                {"timestamp": 0, "input_length": 5, "output_length": 5, "hash_ids": [1]}
                {"timestamp": 1, "input_length": 5, "hash_ids": [1]}
                """);

        assertThat(replay("--trace=" + trace)).isEqualTo(2);
        assertThat(err.toString()).contains("t.jsonl", "2", "\"output_length\" is missing");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            --policy=sglnag         | did you mean "sglang"?
            --workload=warm         | --workload
            --engines=0             | --engines must be between 1 and
            --rate=0                | --rate must be between
            --kv-tokens=1000        | an engine holds at most 960
            --step-nanos=1,2        | takes four numbers
            --report=no/such/r.html | --report: cannot write
            """)
    void wrongUsageNamesTheCause(String flag, String message) {
        assertThat(replay(flag)).isEqualTo(2);
        assertThat(err.toString()).contains(message).doesNotContain("\tat ");
    }

    @Test
    void runTooShortToOverloadIsCalledOut() {
        assertThat(replay("--workload=hot", "--policy=default")).isZero();

        assertThat(err.toString()).contains("hot has too few requests to find a capacity");
    }

    @ParameterizedTest
    @CsvSource({"weighted-fair-share-fairness-policy, 2", "program-aware-fairness, 1"})
    void atTwiceCapacityTenantsGetTokensByTheirWeights(String policy, int weight) throws Exception {
        String parameters = weight == 1 ? "{}" : "{flowWeights: {medium: 2}}";
        Path config = Files.writeString(folder.resolve("fair.yaml"), """
    apiVersion: llm-d.ai/v1
    kind: EndpointPickerConfig
    featureGates: [flowControl]
    plugins:
      - {type: %s, name: fair, parameters: %s}
      - {type: active-request-scorer}
    flowControl:
      defaultPriorityBand: {fairnessPolicyRef: fair}
    """.formatted(policy, parameters));

        assertThat(replay(
                        "--workload=tenants",
                        "--requests=15000",
                        "--engines=2",
                        "--config-file=" + config,
                        "--policy=default",
                        "--rate=68",
                        "--json"))
                .as(err::toString)
                .isZero();

        JsonNode shares = JsonMapper.shared().readTree(out.toString()).at("/comparisons/0/rows/0/atRate/tenantShares");
        Map.of("small", 1, "large", 1, "medium", weight)
                .forEach((tenant, share) -> assertThat(shares.get(tenant).asDouble())
                        .as(tenant)
                        .isCloseTo(share / (2.0 + weight), withinPercentage(10)));
    }
}
