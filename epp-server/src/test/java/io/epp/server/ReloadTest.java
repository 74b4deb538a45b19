package io.epp.server;

import static io.epp.server.GatewayStream.CHAT;
import static io.epp.server.GatewayStream.chat;
import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.config.ConfigLoader;
import io.epp.scheduling.config.KeptState;
import io.epp.sim.events.EventSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.testing.CapturedLog;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Changes to the config file of a running picker. */
class ReloadTest {
    private static final String LONG = chat("word ".repeat(2000));

    @TempDir
    Path folder;

    private int versions;

    /** As the kubelet does it: the file is a link through a link, which is replaced. */
    private String mount(String config) throws IOException {
        Path version = Files.createDirectory(folder.resolve("v" + versions++));
        Files.writeString(version.resolve("config.yaml"), config);
        Files.move(
                Files.createSymbolicLink(folder.resolve("next"), version),
                folder.resolve("..data"),
                StandardCopyOption.ATOMIC_MOVE);
        if (versions == 1) {
            Files.createSymbolicLink(folder.resolve("config.yaml"), Path.of("..data/config.yaml"));
        }
        return "--config-file=" + folder.resolve("config.yaml");
    }

    private static String plugins(String list) {
        return "apiVersion: llm-d.ai/v1\nkind: EndpointPickerConfig\nplugins: [" + list + "]\n";
    }

    private void change(TestPicker picker, String config, String result) throws Exception {
        double before = picker.sum("epp_config_reloads_total", result);
        mount(config);
        eventually(
                () -> assertThat(picker.sum("epp_config_reloads_total", result)).isEqualTo(before + 1));
    }

    @Test
    void newPolicyKeepsTheIndexAndTheCountsAndABadOneChangesNothing() throws Exception {
        try (var log = new CapturedLog();
                var picker = new TestPicker(8, mount(ConfigLoader.defaultText()))) {
            GatewayStream open = picker.post(CHAT, LONG);
            int rank = picker.rankOf(open.destination());

            change(picker, plugins("{type: prefix-cache-scorer, name: mine}"), "applied");
            assertThat(picker.inFlight().get(rank)).isOne();
            assertThat(picker.serve(CHAT, LONG)).isEqualTo(rank);
            assertThat(picker.sum("llm_d_epp_plugin_duration_seconds_count", "mine"))
                    .isOne();

            change(picker, plugins("{type: queue-scorrer}"), "refused");
            change(
                    picker,
                    plugins("{type: file-discovery, name: f, parameters: {path: p}}")
                            + "dataLayer: {discovery: {pluginRef: f}}",
                    "refused");
            assertThat(log.warnings())
                    .anyMatch(line -> line.contains("line 3") && line.contains("did you mean"))
                    .anyMatch(line -> line.contains("needs a restart"));
            assertThat(picker.sum("epp_config_refused")).isOne();
            assertThat(picker.serve(CHAT, LONG)).isEqualTo(rank);

            change(picker, plugins(""), "refused");
            change(picker, plugins("{type: queue-scorer}"), "applied");
            change(picker, ConfigLoader.defaultText(), "applied");
            assertThat(picker.serve(CHAT, LONG)).isEqualTo(rank);
            assertThat(picker.sum("llm_d_epp_prefix_indexer_hit_ratio_sum")).isEqualTo(3);
            assertThat(log.warnings()).anyMatch(line -> line.contains("lists no plugin"));
            eventually(() -> assertThat(picker.sum("epp_config_refused")).isZero());
            open.finish();
            picker.awaitIdle();
        }
    }

    @Test
    void restartBesideABadFileRunsTheLastGoodConfigAndAGoodFileWins() throws Exception {
        String[] flags = {
            mount(plugins("{type: queue-scorer, name: first}")),
            "--last-good-config-dir=" + Files.createDirectory(folder.resolve("kept"))
        };
        try (var picker = new TestPicker(2, flags)) {
            change(picker, plugins("{type: queue-scorer, name: later}"), "applied");
            change(picker, plugins("{type: typo}"), "refused");
        }
        try (var picker = new TestPicker(2, flags)) {
            assertScoresWith(picker, "later");
            assertThat(picker.sum("epp_config_refused")).isOne();
        }
        mount(plugins("{type: queue-scorer, name: third}"));
        try (var picker = new TestPicker(2, flags)) {
            assertScoresWith(picker, "third");
            assertThat(picker.sum("epp_config_refused")).isZero();
        }
    }

    @Test
    void keptConfigThatNoLongerLoadsGivesWayToTheFile() throws Exception {
        Path kept = Files.createDirectory(folder.resolve("kept"));
        String[] flags = {mount(plugins("{type: queue-scorer, name: mine}")), "--last-good-config-dir=" + kept};
        new TestPicker(2, flags).close();
        try (Stream<Path> copies = Files.list(kept)) {
            Files.writeString(copies.findFirst().orElseThrow(), "old\n" + plugins("{type: plugin-that-has-gone}"));
        }

        try (var picker = new TestPicker(2, flags)) {
            assertScoresWith(picker, "mine");
        }
    }

    @Test
    void fleetRestartsBesideBadFilesWithEachPoolsLastGoodConfig() throws Exception {
        Path own = Files.createDirectory(folder.resolve("own"));
        Files.writeString(own.resolve("a.yaml"), plugins("{type: queue-scorer}"));
        Path pools = Files.writeString(
                folder.resolve("pools.yaml"), "pools: [{name: a, endpoints: []}, {name: b, endpoints: []}]");
        String[] flags = {
            mount(plugins("{type: queue-scorer}")),
            "--config-dir=" + own,
            "--endpoints-file=" + pools,
            "--last-good-config-dir=" + Files.createDirectory(folder.resolve("kept"))
        };
        new TestPicker(0, flags).close();
        mount("typo");
        Files.writeString(own.resolve("a.yaml"), "typo");

        try (var picker = new TestPicker(0, flags)) {
            assertThat(picker.server.pools().running()).hasSize(2);
            assertThat(picker.sum("epp_config_refused")).isEqualTo(2);
        }
    }

    @Test
    void optionalFileMayComeAndGo() throws Exception {
        Path file = folder.resolve("config.yaml");
        try (var picker = new TestPicker(2, "--config-file=" + file, "--config-optional")) {
            change(picker, plugins("{type: queue-scorer, name: mine}"), "applied");
            assertScoresWith(picker, "mine");

            Files.delete(file);
            eventually(() -> assertThat(picker.sum("epp_config_reloads_total", "applied"))
                    .isEqualTo(2));
            picker.serve(CHAT, LONG);
            assertThat(picker.sum("llm_d_epp_plugin_duration_seconds_count", "mine"))
                    .isLessThan(2);
        }
    }

    private static void assertScoresWith(TestPicker picker, String scorer) throws Exception {
        picker.serve(CHAT, LONG);
        assertThat(picker.sum("llm_d_epp_plugin_duration_seconds_count", scorer))
                .isOne();
    }

    @Test
    void newCustomMetricIsScrapedAndScored() throws Exception {
        try (var picker = new TestPicker(3, mount(plugins("")))) {
            picker.engines.get(1).metrics = MockEngine.IDLE + "heat{part=\"gpu\"} 70\nheat{part=\"fan\"} 1\n";
            picker.engines.get(2).metrics = MockEngine.IDLE + "heat{part=\"gpu\"} 30\nheat{part=\"fan\"} 99\n";

            change(
                    picker,
                    plugins(
                            "{type: core-metrics-extractor, parameters: {engineConfigs: [{name: vllm, customMetrics: [{attributeKey: h, metricSpec: 'heat{part=gpu}'}]}]}}, "
                                    + "{type: endpoint-attribute-scorer, parameters: {attributeKey: h, algorithm: {type: linear_lower_is_better}}}"),
                    "applied");

            eventually(() -> assertThat(picker.endpoints())
                    .map(endpoint -> endpoint.lastMetrics().custom())
                    .containsExactly(Map.of(), Map.of("h", 70.0), Map.of("h", 30.0)));
            assertThat(picker.serve(CHAT, LONG)).isEqualTo(2);
        }
    }

    @Test
    void preciseIndexSurvivesAReloadAndCanBeRemovedAndAdded() throws Exception {
        String precise = ConfigLoader.shippedText("precise.yaml");
        var pod =
                SimulatedPod.start(PublishingPool.pod(2, EventSettings.bind(0)).build());
        try (var pool = new PublishingPool(folder, List.of(pod), mount(precise))) {
            pool.send(pod.addresses().get(1), CHAT, LONG);
            pool.awaitBlocks(39);

            change(
                    pool.picker,
                    precise.replace("type: cost-scorer", "{type: cost-scorer, parameters: {missPenalty: 5}}"),
                    "applied");
            assertThat(pool.picker.sum("epp_kv_index_blocks")).isEqualTo(39);
            pool.send(pod.addresses().get(0), CHAT, LONG);
            pool.awaitBlocks(78);

            change(pool.picker, ConfigLoader.defaultText(), "applied");
            pool.send(pod.addresses().get(0), CHAT, chat("text ".repeat(2000)));
            change(pool.picker, precise, "applied");
            pool.awaitBlocks(117);

            change(pool.picker, ConfigLoader.defaultText(), "applied");
            pool.picker.clock.advance(KeptState.GRACE);
            eventually(() -> assertThat(pool.picker.sum("llm_d_epp_kv_cache_events_active_subscribers"))
                    .isZero());
            change(pool.picker, precise, "applied");
            pool.awaitSubscribed();
        }
    }
}
