package io.epp.server.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.scrape.EngineMetric;
import io.epp.datastore.scrape.MetricSelector;
import io.epp.scheduling.config.legacy.Environment;
import io.epp.server.extproc.BodyMode;
import io.epp.server.pool.IgnoredVariables;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Stream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class GoFlagsTest {
    private static String[] words(String line) {
        return line.replace("''", "").split(" ", -1);
    }

    @ParameterizedTest
    @CsvSource({
        "--secure-serving false, false",
        "-secureServing=0, false",
        "--secure-serving F, false",
        "--secure-serving=\"false\", false",
        "--secure-serving=false -secure-serving, true",
        "--secure-serving=false --secure-serving t, true"
    })
    void booleansTakeEveryGoSpellingAndTheLastWins(String line, boolean expected) {
        ServerOptions options = ServerOptions.of(words(line + " --grpc-port 7"));

        assertThat(options.serving.secure).isEqualTo(expected);
        assertThat(options.serving.grpcPort).isEqualTo(7);
    }

    @Test
    void valuesLoseTheirQuotesListsAppendAndEmptyMeansUnsetOrOff() throws Exception {
        ServerOptions options = ServerOptions.of(words("--cert-path '' --config-file= --lora-info-metric=\"\" -v4"
                + " --cache-info-metric=\"a{b=\"c\"}\" --endpoint-target-ports 1,2 --endpoint-target-ports=3"));

        assertThat(options.serving.certPath).isNull();
        assertThat(options.scheduling.configFile).isNull();
        assertThat(options.verbosity()).isEqualTo(4);
        assertThat(options.kubernetes.targetPorts).containsExactly(1, 2, 3);
        assertThat(options.scraping.overrides().over(null, null).names())
                .isEqualTo(Map.of(
                        EngineMetric.LORA,
                        List.of(),
                        EngineMetric.CACHE_INFO,
                        List.of(new MetricSelector("a", Map.of("b", "c")))));
    }

    @Test
    void repeatedFlagLeavesEveryOtherAsItWas() {
        ServerOptions options =
                ServerOptions.of(words("--bind-address 127.0.0.1 --pool-name p --grpc-port 1 --pool-namespace a"
                        + " --grpc-port 2 --pool-namespace b"));

        assertThat(options.serving.bindAddress).isEqualTo("127.0.0.1");
        assertThat(options.serving.grpcPort).isEqualTo(2);
        assertThat(options.kubernetes.poolName).isEqualTo("p");
        assertThat(options.kubernetes.namespace).isEqualTo("b");
    }

    @Test
    void poolMayBeNamedLikeACommand() {
        ServerOptions options = ServerOptions.of(words("--pool-name demo --pool-namespace=engine"));

        assertThat(options.kubernetes.poolName).isEqualTo("demo");
        assertThat(options.kubernetes.namespace).isEqualTo("engine");
    }

    @Test
    void olderSettingsStillWork() throws Exception {
        assertThat(ServerOptions.of("--zap-log-level=INFO").verbosity()).isZero();
        assertThat(ServerOptions.of("--refresh-metrics-interval=0")
                        .scraping
                        .overrides()
                        .over(null, null)
                        .isPaced())
                .isTrue();
        assertThat(ServerOptions.of("--refresh-metrics-interval=50ms")
                        .scraping
                        .overrides()
                        .over(null, null)
                        .isPaced())
                .isFalse();
        ServerOptions options = ServerOptions.of(words("--zap-log-level 3 -v 1"));

        assertThat(options.verbosity()).isEqualTo(3);
        assertThat(options.serving.extProc(Map.of("USE_STREAMING", "false")).assumedMode())
                .isEqualTo(BodyMode.BUFFERED);
        assertThat(options.kubernetes
                        .settings(Map.of("POD_NAME", "my-epp-5d4f-x2x9z"))
                        .name())
                .isEqualTo("my-epp");
    }

    @Test
    void eachSettingWithNoEffectGetsOneNoticeAndOneThatAsksForWhatEppDoesGetsNone() throws Exception {
        ServerOptions options = ServerOptions.of(
                Map.of("PD_ENABLED", "true", "ENABLE_KVCACHE_AWARE_SCORER", "true", "HOME", "/"),
                words(
                        "--enablePprof --enable-pprof --tracing false --zap-encoder json --grpc-max-recv-msg-size 10MiB"));

        assertThat(Stream.concat(
                        options.notices().stream(),
                        IgnoredVariables.notices(new Environment(options.environment).unused()).stream()))
                .satisfiesExactly(
                        notice -> assertThat(notice).startsWith("--enable-pprof=true has no effect"),
                        notice -> assertThat(notice).startsWith("--grpc-max-recv-msg-size=10MiB has no effect"),
                        notice -> assertThat(notice).endsWith("ENABLE_KVCACHE_AWARE_SCORER, PD_ENABLED"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"--pool-nmae=p", "-poolNmae", "--grpc-port", "--secure-serving=maybe", "stray"})
    void mistakesAreRefusedByName(String argument) {
        assertThatThrownBy(() -> ServerOptions.of(argument)).hasMessageContaining(argument.split("=")[0]);
    }

    @Property(seed = "11", tries = 60)
    void everySpellingOfTheSameFlagsMeansTheSame(@ForAll long seed) {
        var random = new Random(seed);
        String[][] flags = {
            {"pool-namespace", "poolNamespace", "-odd=name"},
            {"emit-endpoint-scores", "emitEndpointScores", "true"},
            {"refresh-metrics-interval", "refreshMetricsInterval", "1.5s"},
            {"secure-serving", "secureServing", "false"}
        };
        List<String> arguments = new ArrayList<>();
        for (String[] flag : flags) {
            String name = "-".repeat(1 + random.nextInt(2)) + flag[random.nextInt(2)];
            String value = random.nextBoolean() ? flag[2] : "\"" + flag[2] + "\"";
            arguments.addAll(random.nextBoolean() ? List.of(name, value) : List.of(name + "=" + value));
        }

        ServerOptions options = ServerOptions.of(arguments.toArray(String[]::new));

        assertThat(options.kubernetes.namespace).isEqualTo("-odd=name");
        assertThat(options.serving.emitScores).isTrue();
        assertThat(options.scraping.interval).isEqualTo(Duration.ofMillis(1500));
        assertThat(options.serving.secure).isFalse();
    }
}
