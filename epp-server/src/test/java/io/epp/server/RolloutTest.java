package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.scheduling.api.Scorer;
import io.epp.server.Helm.Manifest;
import io.fabric8.kubernetes.api.model.apps.Deployment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Upgrades of two replicas with election, under the real Helm, API server and controllers. */
class RolloutTest {
    private static final String VALUES = "replicas=2,pool.mode=create,pool.matchLabels.app=vllm,pool.targetPorts={8000}"
            + ",tls.enabled=false,metrics.auth=false,extraArgs={--ha-retry-period=250ms}";
    private static final String REUSE = "--reuse-values";

    @TempDir
    Path folder;

    private Cluster cluster;

    @BeforeEach
    void start() throws Exception {
        cluster = new Cluster(folder);
    }

    @AfterEach
    void stop() throws Exception {
        if (cluster != null) {
            cluster.close();
        }
    }

    @Test
    void configsAreReloadedAndBadOnesAreRefusedBeforeAnythingChanges() throws Exception {
        helm(VALUES);
        String leader = awaitLeader();
        List<String> pods = cluster.podNames();

        assertRefused("queue-scorrer", REUSE, "image=epp:next", config("config", "queue-scorrer"));
        assertRefused("--max-json-dept", REUSE, "extraArgs={--max-json-dept=5}");
        assertRefused(
                "chat.yaml", "pools.names={chat},tls.enabled=false", config("pools.configs.chat", "queue-scorrer"));
        assertThat(cluster.api
                        .admin()
                        .configMaps()
                        .inNamespace(cluster.namespace)
                        .withName("llama-epp")
                        .get()
                        .getData())
                .isEmpty();

        helm(REUSE, config("config", "queue-scorer"));
        eventually(() -> assertThat(scorersOf(leader)).containsExactly("queue-scorer"));
        assertThat(cluster.podNames()).isEqualTo(pods);
        assertThat(cluster.outages()).isZero();
    }

    @Test
    void withoutHooksTheLeaderOutlastsABadRolloutAndARestart() throws Exception {
        helm(VALUES, config("config", "queue-scorer"));
        String leader = awaitLeader();

        helm(REUSE, "--no-hooks", "image=epp:next", config("config", "queue-scorrer"));
        eventually(() -> {
            assertThat(cluster.failures()).hasSize(2).allMatch(said -> said.contains("queue-scorrer"));
            assertThat(cluster.podNames()).hasSize(3);
            assertThat(TestPicker.metricsPage(cluster.picker(leader).metricsPort()))
                    .contains("epp_config_refused 1");
        });
        assertThat(cluster.readyPods()).containsExactly(leader);
        assertThat(cluster.outages()).isZero();

        cluster.restart(leader);
        eventually(() -> assertThat(cluster.readyPods()).containsExactly(leader));
        assertThat(scorersOf(leader)).containsExactly("queue-scorer");
    }

    @Test
    void releasedChartUpgradesWithoutAGapAndRollsBack() throws Exception {
        String config = config("config", "queue-scorer");
        Path released = Helm.releasedChart(folder);
        Manifest before = Helm.install(released, cluster.api, cluster.namespace, Helm.RELEASE, VALUES, config);
        String oldLeader = awaitLeader();
        Deployment old = deployment();

        Manifest after = helm(REUSE);
        eventually(() -> assertThat(cluster.podNames()).doesNotContain(oldLeader));
        String newLeader = awaitLeader();
        assertThat(cluster.outages()).isZero();
        assertThat(scorersOf(newLeader)).containsExactly("queue-scorer");
        assertThat(deployment().getMetadata().getUid())
                .isEqualTo(old.getMetadata().getUid());
        assertThat(after.names()).containsExactlyInAnyOrderElementsOf(before.names());
        assertThat(after.objects())
                .as("the old values, which lack the new defaults, give what a new install would")
                .containsExactlyInAnyOrderElementsOf(Helm.template(VALUES, config, "--namespace=" + cluster.namespace)
                        .objects());

        Helm.shell(cluster.api, folder, "helm rollback llama 1 --namespace " + cluster.namespace);
        eventually(() -> assertThat(cluster.podNames()).doesNotContain(newLeader));
        assertThat(scorersOf(awaitLeader())).containsExactly("queue-scorer");
        assertThat(deployment().getSpec()).isEqualTo(old.getSpec());
    }

    private Manifest helm(String... values) throws Exception {
        return Helm.install(cluster.api, cluster.namespace, Helm.RELEASE, values);
    }

    private void assertRefused(String cause, String... values) {
        assertThatThrownBy(() -> helm(values)).hasMessageContaining("pre-upgrade", "llama-epp-check-");
        assertThat(cluster.failures()).anyMatch(said -> said.contains(cause));
    }

    private String config(String value, String scorer) throws Exception {
        String text = "apiVersion: llm-d.ai/v1\nkind: EndpointPickerConfig\nplugins: [{type: " + scorer + "}]\n";
        return "--set-file=" + value + "=" + Files.writeString(folder.resolve(scorer + ".yaml"), text);
    }

    /** Waits until two pods of one template run, of which one is ready. */
    private String awaitLeader() throws Exception {
        var leader = new String[1];
        eventually(() -> {
            assertThat(cluster.podNames()).hasSize(2).allSatisfy(cluster::picker);
            List<String> ready = cluster.readyPods();
            assertThat(ready).hasSize(1);
            leader[0] = ready.get(0);
            assertThat(TestPicker.metricsPage(cluster.picker(leader[0]).metricsPort()))
                    .contains("epp_leader 1");
        });
        return leader[0];
    }

    private List<String> scorersOf(String pod) {
        return cluster.picker(pod).pools().running().get(0).view().policy().get().ofKind(Scorer.class).stream()
                .map(scorer -> scorer.name())
                .toList();
    }

    private Deployment deployment() {
        return cluster.api
                .admin()
                .apps()
                .deployments()
                .inNamespace(cluster.namespace)
                .withName("llama-epp")
                .get();
    }
}
