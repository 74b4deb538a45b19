package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.Helm.Manifest;
import io.epp.testing.ApiServer;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.PodSpec;
import io.fabric8.kubernetes.api.model.Service;
import io.fabric8.kubernetes.api.model.ServiceAccount;
import io.fabric8.kubernetes.api.model.Volume;
import io.fabric8.kubernetes.api.model.VolumeMount;
import io.fabric8.kubernetes.api.model.apps.Deployment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.JsonNode;

/** The values that most charts have, and the optional objects. */
class ChartOptionsTest {
    private static final String POOL = "pool.mode=create,pool.matchLabels.app=vllm,pool.targetPorts={8000}";
    private static final String ROUTE = "httpRoute.enabled=true,httpRoute.parentRefs[0].name=inference";
    private static final String USUAL = """
            commonLabels: {team: ml}
            commonAnnotations: {owner: ml}
            deploymentLabels: {at: deployment}
            deploymentAnnotations: {at: deployment}
            podLabels: {at: pod}
            podAnnotations: {at: pod}
            service: {labels: {at: service}, annotations: {at: service}}
            serviceAccount: {name: mine, labels: {at: account}, annotations: {at: account}}
            revisionHistoryLimit: 0
            priorityClassName: system-cluster-critical
            topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule}]
            securityContext: {readOnlyRootFilesystem: false}
            extraEnvFrom: [{secretRef: {name: keys}}]
            extraVolumes: [{name: plugins, emptyDir: {}}, {name: models, persistentVolumeClaim: {claimName: models}}]
            extraVolumeMounts: [{name: plugins, mountPath: /plugins}]
            extraInitContainers: [{name: fetch, image: fetch}, {name: proxy, image: proxy, restartPolicy: Always}]
            extraContainers: [{name: tokenizer, image: tokenizer}]
            envoy: {enabled: true}
            networkPolicy: {enabled: true}
            """;

    @TempDir
    Path folder;

    private String usualValues() throws Exception {
        return "--values=" + Files.writeString(folder.resolve("values.yaml"), USUAL);
    }

    @Test
    void usualValuesReachTheirObjects() throws Exception {
        ApiServer api = ApiServer.shared();
        Manifest release = Helm.install(api, api.newNamespace(), Helm.RELEASE, usualValues());

        assertThat(release.objects()).allSatisfy(object -> {
            assertThat(object.getMetadata().getLabels()).containsEntry("team", "ml");
            assertThat(object.getMetadata().getAnnotations()).containsEntry("owner", "ml");
        });
        Deployment deployment = release.only(Deployment.class);
        var template = deployment.getSpec().getTemplate();
        Map.of(
                        "deployment", deployment.getMetadata(),
                        "pod", template.getMetadata(),
                        "service", release.only(Service.class).getMetadata(),
                        "account", release.only(ServiceAccount.class).getMetadata())
                .forEach((place, metadata) -> {
                    assertThat(metadata.getLabels()).containsEntry("at", place);
                    assertThat(metadata.getAnnotations()).containsEntry("at", place);
                });
        PodSpec pod = template.getSpec();
        Container picker = pod.getContainers().get(0);
        assertThat(deployment.getSpec().getRevisionHistoryLimit()).isZero();
        assertThat(pod.getServiceAccountName()).isEqualTo("mine");
        assertThat(release.tree("RoleBinding").at("/subjects/0/name").asString())
                .isEqualTo("mine");
        assertThat(pod.getPriorityClassName()).isEqualTo("system-cluster-critical");
        assertThat(pod.getTopologySpreadConstraints().get(0).getLabelSelector())
                .isEqualTo(deployment.getSpec().getSelector());
        assertThat(pod.getInitContainers()).map(Container::getName).containsExactly("fetch", "proxy", "envoy");
        assertThat(pod.getContainers()).map(Container::getName).containsExactly("epp", "tokenizer");
        assertThat(pod.getVolumes()).map(Volume::getName).contains("plugins");
        assertThat(picker.getVolumeMounts()).map(VolumeMount::getMountPath).contains("/plugins");
        assertThat(picker.getEnvFrom()).hasSize(1);
        assertThat(picker.getSecurityContext().getReadOnlyRootFilesystem()).isFalse();
        assertThat(picker.getSecurityContext().getAllowPrivilegeEscalation()).isFalse();
    }

    @Test
    void checkHasThePickersFilesButNotItsTrafficOrItsSidecars() throws Exception {
        Manifest release = Helm.template(usualValues(), "--no-hooks=false");
        JsonNode pod = release.tree("Job").at("/spec/template");

        assertThat(pod.at("/metadata/labels/app.kubernetes.io~1name").asString())
                .isNotEqualTo(
                        release.only(Service.class).getSpec().getSelector().get("app.kubernetes.io/name"));
        assertThat(pod.at("/spec").findValuesAsString("image")).containsExactlyInAnyOrder("fetch", "epp:test");
        assertThat(pod.at("/spec/containers").findValuesAsString("mountPath")).containsExactly("/config", "/plugins");
        assertThat(pod.at("/spec/volumes").findValuesAsString("name")).containsExactly("config", "plugins");
        assertThat(Helm.template("--no-hooks=false", "configCheck.enabled=false")
                        .kinds())
                .doesNotContain("Job");
    }

    @Test
    void accountOfYourOwnGetsTheRights() throws Exception {
        Manifest release = Helm.template("serviceAccount.create=false,serviceAccount.name=mine");

        assertThat(release.kinds()).doesNotContain("ServiceAccount");
        assertThat(release.tree("ClusterRoleBinding").at("/subjects/0/name").asString())
                .isEqualTo("mine");
    }

    @ParameterizedTest
    @CsvSource({"registry:5000/epp, registry:5000/epp:VERSION", "epp:mine, epp:mine", "a/epp@sha256:00, a/epp@sha256:00"
    })
    void imageWithoutATagGetsTheChartsVersion(String value, String image) throws Exception {
        JsonNode deployment = Helm.template("image=" + value).tree("Deployment");

        String version =
                deployment.at("/metadata/labels/app.kubernetes.io~1version").asString();
        assertThat(deployment.findValuesAsString("image")).containsExactly(image.replace("VERSION", version));
    }

    @Test
    void networkPolicyOpensEachPortToItsOwnPeers() throws Exception {
        String on = "networkPolicy.enabled=true";
        JsonNode plain = Helm.template(on).tree("NetworkPolicy").get("spec");
        JsonNode fleet = Helm.template(
                        on,
                        "pools.names={a},pools.ports={9010},pools.sharedPort=9002,envoy.enabled=true",
                        "networkPolicy.gatewayFrom[0].podSelector.matchLabels.app=gateway",
                        "networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus",
                        "networkPolicy.extraIngress[0].ports[0].port=5557,networkPolicy.egress[0].ports[0].port=443")
                .tree("NetworkPolicy")
                .get("spec");

        assertThat(plain.get("policyTypes")).hasToString("[\"Ingress\"]");
        assertThat(plain.at("/ingress/0/from")).hasToString("[{\"podSelector\":{}}]");
        assertThat(fleet.get("policyTypes")).hasToString("[\"Ingress\",\"Egress\"]");
        assertThat(fleet.get("ingress").values())
                .map(rule -> rule.findValuesAsString("app") + " " + rule.findValuesAsString("port"))
                .containsExactly("[gateway] [9002, 9010, 8080]", "[prometheus] [9090]", "[] [9003]", "[] [5557]");
    }

    @Test
    void routeLeadsToThePoolOrElseToEnvoy() throws Exception {
        Manifest toPool = Helm.template(ROUTE, POOL, "pool.failureMode=FailOpen,httpRoute.hostnames={llm.example.com}");
        JsonNode toEnvoy = Helm.template(ROUTE, "envoy.enabled=true").tree("HTTPRoute");

        assertThat(toPool.tree("HTTPRoute").at("/spec/rules/0/backendRefs/0"))
                .hasToString(
                        "{\"group\":\"inference.networking.k8s.io\",\"kind\":\"InferencePool\",\"name\":\"llama\"}");
        assertThat(toPool.tree("HTTPRoute").at("/spec/hostnames/0").asString()).isEqualTo("llm.example.com");
        assertThat(toPool.tree("InferencePool").findValuesAsString("failureMode"))
                .containsExactly("FailOpen");
        assertThat(toEnvoy.at("/spec/rules/0/backendRefs/0")).hasToString("{\"name\":\"llama-epp\",\"port\":8080}");
    }
}
