package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.datastore.kubernetes.KubernetesDiscovery;
import io.epp.datastore.kubernetes.PoolSource;
import io.epp.datastore.rules.ModelRules.Resolution;
import io.epp.testing.ApiFront;
import io.epp.testing.ApiServer;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The other tests use minimal CRDs. These show that the chart and discovery fit the published schemas and defaults. */
class PublishedCrdsTest {
    private static final String STABLE = "inference.networking.k8s.io";
    private static final String EXPERIMENTAL = "inference.networking.x-k8s.io";

    private static ApiServer api;

    private final Datastore datastore = new Datastore();
    private ApiFront front;

    @BeforeEach
    void start() throws Exception {
        if (api == null) {
            api = ApiServer.withPublishedCrds();
        }
        front = new ApiFront(api);
    }

    @AfterEach
    void closeFront() throws Exception {
        if (front != null) {
            front.close();
        }
    }

    @AfterAll
    static void stop() {
        if (api != null) {
            api.close();
        }
    }

    /** Installs the chart with a pool of that version, starts one pod of the pool, and returns their namespace. */
    private static String installPool(String version) throws Exception {
        String namespace = api.newNamespace();
        Helm.install(
                api,
                namespace,
                Helm.RELEASE,
                "pool.mode=create,pool.name=pool,pool.matchLabels.app=llm,pool.targetPorts={8000}",
                "pool.version=" + version);
        api.startPod(namespace, "a", "127.0.0.2", Map.of("app", "llm"));
        return namespace;
    }

    private void assertDiscovers(String namespace, String group, String objective, Resolution expected)
            throws Exception {
        var pool = new PoolSource.Pool(namespace, group, "pool");
        try (var client = front.newClient();
                var discovery = KubernetesDiscovery.start(client, pool, datastore)) {
            eventually(() -> {
                assertThat(datastore.snapshot().endpoints())
                        .map(endpoint -> endpoint.address().toString())
                        .containsExactly("127.0.0.2:8000");
                assertThat(discovery.rules().resolve("chat", objective, "", new Random(1)))
                        .isEqualTo(expected);
            });
        }
    }

    @ParameterizedTest
    @CsvSource({"llm-d.ai", EXPERIMENTAL})
    void chartsPoolIsFollowedWithItsObjectivesAndRewrites(String group) throws Exception {
        String namespace = installPool("v1");
        api.apply(namespace, """
                apiVersion: %1$s/v1alpha2
                kind: InferenceObjective
                metadata: {name: gold}
                spec: {poolRef: {name: pool}, priority: 10}
                ---
                apiVersion: %1$s/v1alpha2
                kind: InferenceModelRewrite
                metadata: {name: canary}
                spec:
                  poolRef: {name: pool}
                  rules: [{matches: [{model: {value: chat}}], targets: [{modelRewrite: v2, weight: 1}]}]
                """.formatted(group));
        // The picker reads the older group only in a cluster that lacks the newer one.
        front.answer(request -> group.equals(EXPERIMENTAL) && request.contains("/llm-d.ai/") ? 404 : ApiFront.PASS);

        assertDiscovers(namespace, STABLE, "gold", new Resolution("v2", "canary", 10));
    }

    @Test
    void chartsAlphaPoolIsFollowedWithItsModels() throws Exception {
        String namespace = installPool("v1alpha2");
        api.apply(namespace, """
                apiVersion: %s/v1alpha2
                kind: InferenceModel
                metadata: {name: chat}
                spec:
                  poolRef: {name: pool}
                  modelName: chat
                  criticality: Critical
                  targetModels: [{name: lora, weight: 3}]
                """.formatted(EXPERIMENTAL));

        assertDiscovers(namespace, EXPERIMENTAL, "", new Resolution("lora", "chat", 1));
    }
}
