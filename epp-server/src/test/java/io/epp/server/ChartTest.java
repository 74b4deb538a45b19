package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.server.Helm.Manifest;
import io.epp.testing.ApiServer;
import io.epp.testing.RealParts;
import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.EnvVar;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.api.model.PodTemplateSpec;
import io.fabric8.kubernetes.api.model.Secret;
import io.fabric8.kubernetes.api.model.Service;
import io.fabric8.kubernetes.api.model.ServicePort;
import io.fabric8.kubernetes.api.model.apps.Deployment;
import io.fabric8.kubernetes.api.model.policy.v1.PodDisruptionBudget;
import io.fabric8.kubernetes.api.model.rbac.ClusterRole;
import io.fabric8.kubernetes.api.model.rbac.ClusterRoleBinding;
import io.fabric8.kubernetes.api.model.rbac.PolicyRule;
import io.fabric8.kubernetes.api.model.rbac.Role;
import io.fabric8.kubernetes.api.model.rbac.RoleBinding;
import io.fabric8.kubernetes.api.model.rbac.Subject;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.yaml.snakeyaml.Yaml;

/** The Helm chart, through the real Helm, API server and Envoy. No pod is run. */
class ChartTest {
    private static final String PODS = "pool.matchLabels.app=vllm,pool.matchLabels.tier=gold,pool.targetPorts={8000}";
    private static final String MONITOR = "metrics.serviceMonitor.enabled=true";
    private static final String READ = " [get, list, watch]";
    private static final Path CONFIG = RealParts.repository().resolve("config/default.yaml");

    @Test
    void lintPasses() throws Exception {
        Helm.lint();
        Helm.lint("pool.mode=create", PODS, MONITOR, "replicas=2", "envoy.enabled=true", "--set-file=config=" + CONFIG);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            replica=2                                                   | replica
            metrics.serviceMonitor.enable=true                          | enable
            pool.mode=static                                            | mode
            ports.health=70000                                          | health
            pool.mode=create,pool.matchLabels.a=b,pool.targetPorts={1,1} | targetPorts
            image=                                                      | set image to
            pool.matchLabels.app=vllm                                   | set pool.mode to create or selector
            pool.mode=selector,pool.targetPorts={8000}                  | needs pool.matchLabels and pool.targetPorts
            pool.mode=create,pool.version=v1alpha2,pool.matchLabels.a=b,pool.targetPorts={1,2} | has one port
            pool.mode=selector,pool.version=v1alpha2,pool.matchLabels.a=b,pool.targetPorts={1} | reads no InferencePool
            tls.enabled=false,tls.secretName=mine                       | needs tls.enabled=true
            envoy.responses=first-token                                 | needs envoy.enabled=true
            drainSeconds=130                                            | must exceed drainSeconds
            state.url=redis://valkey,state.caSecret=c                   | needs a rediss:// state.url
            envoy.enabled=true,envoy.port=9090                          | must differ
            extraArgs={--metrics-endpoint-auth=false}                   | use metrics.auth
            pools.ports={9010}                                          | need pools.names or pools.selector
            pools.selector=a,envoy.enabled=true                         | set pools.sharedPort
            pools.names={a},pools.configs.b=x                           | pools.configs.b
            pool.failureMode=FailOpen                                   | needs pool.mode=create
            fullnameOverride=Picker                                     | fullnameOverride
            enabled=false                                               | condition
            serviceAccount.create=false                                 | needs serviceAccount.name
            podLabels.app\\.kubernetes\\.io/name=x                       | cannot be set
            extraVolumes[0].name=config                                 | uses the name config
            httpRoute.enabled=true                                      | needs httpRoute.parentRefs
            httpRoute.enabled=true,httpRoute.parentRefs[0].name=g,pools.names={a} | a route for each pool
            metrics.prometheusRule.enabled=true                         | needs metrics.serviceMonitor.enabled
            pools.names={a},pools.ports={9090}                          | must differ
            """)
    void wrongValuesAreRefusedByName(String values, String message) {
        RealParts.program("helm");
        assertThatThrownBy(() -> Helm.template(values))
                .isInstanceOf(Helm.Refused.class)
                .hasMessageContaining(message);
    }

    @Test
    void defaultsServeAnExistingPoolWithTheBuiltInPolicy() throws Exception {
        Manifest release = Helm.template();

        assertThat(release.kinds()).doesNotContain("InferencePool", "PodDisruptionBudget");
        assertThat(picker(release).getArgs())
                .containsExactly(
                        "--last-good-config-dir=/last-good",
                        "--pool-name=llama",
                        "--pool-namespace=serving",
                        "--pool-group=inference.networking.k8s.io",
                        "--config-file=/config/config.yaml",
                        "--config-optional",
                        "--grpc-port=9002",
                        "--grpc-health-port=9003",
                        "--metrics-port=9090",
                        "--secure-serving=true",
                        "--metrics-endpoint-auth=true",
                        "--drain-timeout=30s",
                        "--v=2");
        assertThat(picker(release).getEnv()).map(EnvVar::getName).containsExactly("NAMESPACE", "POD_NAME");
        assertThat(grants(release.only(Role.class).getRules()))
                .containsExactlyInAnyOrder(
                        "/pods" + READ,
                        "inference.networking.k8s.io/inferencepools" + READ,
                        "inference.networking.x-k8s.io/inferenceobjectives" + READ,
                        "inference.networking.x-k8s.io/inferencemodelrewrites" + READ,
                        "inference.networking.x-k8s.io/inferencemodels" + READ,
                        "llm-d.ai/inferenceobjectives" + READ,
                        "llm-d.ai/inferencemodelrewrites" + READ,
                        "coordination.k8s.io/leases [get, update] [epp-serving-llama.llm-d.ai]");
        assertThat(grants(release.only(ClusterRole.class).getRules()))
                .containsExactlyInAnyOrder(
                        "authentication.k8s.io/tokenreviews [create]",
                        "authorization.k8s.io/subjectaccessreviews [create]");
        assertThat(release.only(RoleBinding.class).getSubjects())
                .isEqualTo(release.only(ClusterRoleBinding.class).getSubjects())
                .map(Subject::getName)
                .containsExactly(pod(release).getSpec().getServiceAccountName());
    }

    @Test
    void selectorModeWithoutAuthReadsOnlyPods() throws Exception {
        Manifest release = install("pool.mode=selector", PODS, "pool.targetPorts={8000,8001}", "metrics.auth=false");

        assertThat(release.kinds())
                .containsExactlyInAnyOrder(
                        "ServiceAccount", "Role", "RoleBinding", "ConfigMap", "Service", "Deployment");
        assertThat(grants(release.only(Role.class).getRules()))
                .filteredOn(grant -> !grant.contains("leases"))
                .containsExactly("/pods" + READ);
        assertThat(picker(release).getArgs())
                .contains(
                        "--pool-name=llama",
                        "--endpoint-selector=app=vllm,tier=gold",
                        "--endpoint-target-ports=8000,8001",
                        "--metrics-endpoint-auth=false");
    }

    @ParameterizedTest
    @CsvSource({
        "v1, inference.networking.k8s.io, endpointPickerRef",
        "v1alpha2, inference.networking.x-k8s.io, extensionRef"
    })
    void createdPoolNamesTheService(String version, String group, String reference) throws Exception {
        Manifest release = install("pool.mode=create", "pool.name=chat", "pool.version=" + version, PODS);

        GenericKubernetesResource pool = release.only(GenericKubernetesResource.class);
        assertThat(pool.getApiVersion()).isEqualTo(group + "/" + version);
        assertThat(pool.getMetadata().getName()).isEqualTo("chat");
        assertThat(pool.<String>get("spec", reference, "name"))
                .isEqualTo(release.only(Service.class).getMetadata().getName());
        assertThat(picker(release).getArgs()).contains("--pool-name=chat", "--pool-group=" + group);
        assertThat(grants(release.only(Role.class).getRules()))
                .filteredOn(grant -> grant.contains("inferencepools"))
                .containsExactly(group + "/inferencepools" + READ);
    }

    @Test
    void electionGetsOneLeaseAndNothingWaitsForAStandby() throws Exception {
        Manifest release = install("replicas=3", "pool.mode=selector", PODS);

        Deployment deployment = release.only(Deployment.class);
        assertThat(picker(release).getArgs()).contains("--ha-enable-leader-election");
        assertThat(grants(release.only(Role.class).getRules()))
                .containsExactlyInAnyOrder(
                        "/pods" + READ,
                        "coordination.k8s.io/leases [create]",
                        "coordination.k8s.io/leases [get, update] [epp-%s-llama.llm-d.ai]"
                                .formatted(deployment.getMetadata().getNamespace()));
        assertThat(deployment
                        .getSpec()
                        .getStrategy()
                        .getRollingUpdate()
                        .getMaxUnavailable()
                        .getValue())
                .isEqualTo(2);
        assertThat(picker(release).getStartupProbe().getGrpc().getService()).isEqualTo("liveness");
        var budget = release.only(PodDisruptionBudget.class).getSpec();
        assertThat(budget.getMaxUnavailable().getValue()).isEqualTo("100%");
        assertThat(budget.getUnhealthyPodEvictionPolicy()).isEqualTo("AlwaysAllow");
    }

    @Test
    void activeReplicasCreateNoLeaseAndLeaveOneAtATime() throws Exception {
        Manifest release = install("replicas=3", "leaderElection=false");

        assertThat(picker(release).getArgs()).doesNotContain("--ha-enable-leader-election");
        assertThat(grants(release.only(Role.class).getRules())).noneMatch(grant -> grant.contains("create"));
        assertThat(release.only(PodDisruptionBudget.class)
                        .getSpec()
                        .getMaxUnavailable()
                        .getValue())
                .isEqualTo(1);
    }

    @Test
    void activeReplicasAreWarnedOfUnlessTheyHaveEventsOrAStore() throws Exception {
        String active = "replicas=2,leaderElection=false";
        Manifest events = install(active, "kvEvents.port=5557,kvEvents.replayPort=5600");
        Manifest store = install(active, "state.url=rediss://valkey:6379,state.passwordSecret=p,state.caSecret=c");

        assertThat(install(active).notes()).contains("WARNING", "kvEvents.port", "state.url");
        assertThat(install(active, "kvEvents.port=5557", "--set-file=config=" + CONFIG)
                        .notes())
                .contains("WARNING");
        assertThat(events.notes() + store.notes()).doesNotContain("WARNING");
        assertThat(picker(events).getArgs())
                .contains("--active-active=true", "--kv-events-port=5557", "--kv-events-replay-port=5600");
        assertThat(picker(store).getArgs())
                .contains(
                        "--state-url=rediss://valkey:6379",
                        "--state-password-file=/state-password/password",
                        "--state-ca-file=/state-ca/ca.crt");
        assertThat(picker(store).getVolumeMounts())
                .map(mount -> mount.getMountPath())
                .endsWith("/state-ca", "/state-password");
        assertThat(pod(store).getSpec().getVolumes())
                .filteredOn(volume -> volume.getSecret() != null)
                .map(volume -> volume.getSecret().getSecretName())
                .containsExactly("c", "p");
    }

    @Test
    void podWithEveryOptionMeetsTheRestrictedStandard() throws Exception {
        Manifest release = install(
                "envoy.enabled=true,tls.secretName=mine,pool.splitEngineRanks=true,extraArgs={--max-json-depth=50}",
                "extraEnv[0].name=JAVA_TOOL_OPTIONS,extraEnv[0].value=-Xmx1g,imagePullSecrets[0].name=pull",
                "podAnnotations.team=ml,nodeSelector.pool=cpu,tolerations[0].operator=Exists",
                "--set-file=config=" + CONFIG);
        var admin = ApiServer.shared().admin();
        String strict = "restricted-pods";
        ApiServer.shared().apply(strict, """
                apiVersion: v1
                kind: Namespace
                metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}
                """.formatted(strict));

        admin.resource(new PodBuilder()
                        .withNewMetadata()
                        .withNamespace(strict)
                        .withName("picker")
                        .endMetadata()
                        .withSpec(pod(release).getSpec())
                        .build())
                .create();

        assertThat(picker(release).getArgs())
                .contains("--config-file=/config/config.yaml", "--cert-path=/tls", "--split-engine-ranks")
                .endsWith("--max-json-depth=50");
        assertThat(release.all(ConfigMap.class))
                .map(ConfigMap::getData)
                .contains(Map.of("config.yaml", Files.readString(CONFIG)));
        assertThat(pod(release).getSpec().getNodeSelector()).containsEntry("pool", "cpu");
        assertThat(pod(release).getSpec().getInitContainers())
                .as("a sidecar outlives the picker")
                .map(Container::getRestartPolicy)
                .containsExactly("Always");
    }

    @Test
    void onlyWhatAReloadCannotApplyReplacesThePods() throws Exception {
        PodTemplateSpec plain = pod(Helm.template());

        assertThat(pod(Helm.template("config=one"))).isEqualTo(plain);
        assertThat(pod(Helm.template("config=type: file-discovery"))).isNotEqualTo(plain);
        assertThat(pod(Helm.template("envoy.enabled=true,envoy.address=::")))
                .isNotEqualTo(pod(Helm.template("envoy.enabled=true")));
    }

    @Test
    void monitorScrapesWithATokenThatOnlyReadsMetrics() throws Exception {
        ApiServer server = ApiServer.shared();
        String namespace = server.newNamespace();
        Manifest release =
                Helm.template(MONITOR, "metrics.serviceMonitor.labels.release=prom", "--namespace=" + namespace);

        // The server need not have the ServiceMonitor's CRD, but takes the rest.
        GenericKubernetesResource monitor = release.only(GenericKubernetesResource.class);
        release.objects().stream()
                .filter(object -> !object.equals(monitor))
                .forEach(object -> server.admin().resource(object).create());

        Service service = release.only(Service.class);
        var secret = release.only(Secret.class).getMetadata();
        assertThat(monitor.getMetadata().getLabels()).containsEntry("release", "prom");
        assertThat(service.getMetadata().getLabels())
                .containsAllEntriesOf(monitor.<Map<String, String>>get("spec", "selector", "matchLabels"));
        assertThat(service.getSpec().getPorts())
                .map(ServicePort::getName)
                .contains(monitor.<String>get("spec", "endpoints", 0, "port"));
        assertThat(monitor.<Map<String, String>>get("spec", "endpoints", 0, "authorization", "credentials"))
                .isEqualTo(Map.of("name", secret.getName(), "key", "token"));
        String reader = secret.getAnnotations().get("kubernetes.io/service-account.name");
        List<String> roles = release.all(ClusterRoleBinding.class).stream()
                .filter(binding -> binding.getSubjects().get(0).getName().equals(reader))
                .map(binding -> binding.getRoleRef().getName())
                .toList();
        assertThat(release.all(ClusterRole.class))
                .filteredOn(role -> roles.contains(role.getMetadata().getName()))
                .flatMap(role -> grants(role.getRules()))
                .containsExactly("/metrics [get]");
    }

    @Test
    void monitorWithoutAuthNeedsNoToken() throws Exception {
        Manifest release = Helm.template(MONITOR, "metrics.auth=false");

        assertThat(release.kinds()).doesNotContain("Secret", "ClusterRole", "ClusterRoleBinding");
        assertThat(release.only(GenericKubernetesResource.class).<Map<String, Object>>get("spec", "endpoints", 0))
                .containsOnlyKeys("port", "interval");
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void envoyAcceptsTheSidecarsConfig(boolean tls) throws Exception {
        String config = sidecarConfig("tls.enabled=" + tls);

        Process envoy = new ProcessBuilder(
                        RealParts.program("envoy").toString(), "--mode", "validate", "--config-yaml", config)
                .redirectErrorStream(true)
                .start();
        String said = new String(envoy.getInputStream().readAllBytes(), StandardCharsets.UTF_8);

        assertThat(envoy.waitFor()).as(said).isZero();
        assertThat(config.contains("transport_socket")).isEqualTo(tls);
    }

    /** So what {@link EnvoyTest} shows of the shipped config, such as failing closed, holds for the sidecar. */
    @ParameterizedTest
    @CsvSource({"all, envoy.yaml", "first-token, envoy-first-token.yaml"})
    void sidecarsConfigIsTheShippedOneWithALimitOnConnectionAge(String responses, String file) throws Exception {
        String sidecar = sidecarConfig("envoy.address=127.0.0.1,envoy.responses=" + responses)
                .replaceFirst("common_http_protocol_options:\\s+max_connection_duration: 15s", "")
                .replace("http1_safe_max_connection_duration: true", "");

        Object shipped = new Yaml().load(Files.readString(RealParts.repository().resolve("config/" + file)));
        assertThat(new Yaml().<Object>load(sidecar)).isEqualTo(shipped);
    }

    private static Manifest install(String... values) throws Exception {
        ApiServer server = ApiServer.shared();
        return Helm.install(server, server.newNamespace(), Helm.RELEASE, values);
    }

    private static String sidecarConfig(String value) throws Exception {
        return Helm.template("envoy.enabled=true", value).all(ConfigMap.class).stream()
                .map(map -> map.getData().getOrDefault("envoy.yaml", ""))
                .collect(Collectors.joining());
    }

    private static PodTemplateSpec pod(Manifest release) {
        return release.only(Deployment.class).getSpec().getTemplate();
    }

    private static Container picker(Manifest release) {
        return pod(release).getSpec().getContainers().get(0);
    }

    /** A line for each resource or URL: {@code group/resource [verbs]}, and then any names. */
    private static List<String> grants(List<PolicyRule> rules) {
        List<String> grants = new ArrayList<>();
        for (PolicyRule rule : rules) {
            String names = rule.getResourceNames().isEmpty() ? "" : " " + rule.getResourceNames();
            Stream<String> resources = rule.getApiGroups().stream()
                    .flatMap(group -> rule.getResources().stream().map(resource -> group + "/" + resource));
            Stream.concat(resources, rule.getNonResourceURLs().stream())
                    .forEach(target -> grants.add(target + " " + rule.getVerbs() + names));
        }
        return grants;
    }

    @Test
    void aFleetGetsItsPortsItsLeaseAndConfigsThatChangeWithoutARestart() throws Exception {
        String fleet = "pools.names={a},pools.ports={9010,9002},pools.sharedPort=9020,replicas=2";
        Manifest release = Helm.template(fleet, "--set-file=pools.configs.a=" + CONFIG);

        assertThat(picker(release).getArgs())
                .contains(
                        "--pool-name=a,",
                        "--shared-port=9020",
                        "--config-dir=/pools",
                        "--ha-lease-name=epp-serving-llama-epp.llm-d.ai");
        assertThat(release.only(io.fabric8.kubernetes.api.model.Service.class)
                        .getSpec()
                        .getPorts())
                .extracting(port -> port.getPort())
                .containsExactly(9002, 9010, 9020, 9090);
        assertThat(release.all(ConfigMap.class))
                .flatMap(map -> map.getData().keySet())
                .containsExactly("a.yaml");
        assertThat(release.only(Role.class).getRules().toString()).contains("epp-serving-llama-epp.llm-d.ai");
        assertThat(pod(release)).isEqualTo(pod(Helm.template(fleet)));
    }
}
