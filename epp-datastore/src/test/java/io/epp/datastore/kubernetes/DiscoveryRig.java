package io.epp.datastore.kubernetes;

import static io.epp.testing.Eventually.eventually;
import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.datastore.rules.ModelRules.Resolution;
import io.epp.testing.ApiFront;
import io.epp.testing.ApiServer;
import io.epp.testing.CapturedLog;
import io.epp.testing.Eventually;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.dsl.PodResource;
import io.fabric8.kubernetes.client.dsl.Resource;
import io.fabric8.kubernetes.client.dsl.base.PatchContext;
import io.fabric8.kubernetes.client.dsl.base.PatchType;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** A namespace of the real API server for each test, and a discovery that follows it. */
abstract class DiscoveryRig {
    static final PatchContext MERGE = PatchContext.of(PatchType.JSON_MERGE);

    final Datastore datastore = new Datastore();
    ApiServer api;
    String namespace;
    CapturedLog log;
    KubernetesDiscovery discovery;

    private final Deque<AutoCloseable> opened = new ArrayDeque<>();
    private final AtomicLong skippedNanos = new AtomicLong();

    @BeforeEach
    void openNamespace() throws Exception {
        api = ApiServer.shared();
        namespace = api.newNamespace();
        log = closedAfter(new CapturedLog());
    }

    @AfterEach
    void closeAll() throws Exception {
        for (AutoCloseable part : opened) {
            part.close();
        }
    }

    <T extends AutoCloseable> T closedAfter(T part) {
        opened.push(part);
        return part;
    }

    void start(KubernetesClient client, PoolSource source) {
        discovery = closedAfter(
                KubernetesDiscovery.start(client, source, datastore, () -> System.nanoTime() + skippedNanos.get()));
    }

    void start(KubernetesClient client) {
        start(client, new PoolSource.Pool(namespace, Kind.STABLE_GROUP, "pool"));
    }

    void start(ApiFront front) {
        start(closedAfter(front.newClient()));
    }

    ApiFront newFront() throws Exception {
        return closedAfter(new ApiFront(api));
    }

    /** A client that may read these comma-separated resources of these groups, and nothing else. */
    KubernetesClient clientAllowed(String groups, String resources) throws Exception {
        allow(groups, resources);
        return closedAfter(KubernetesClients.create(api.kubeconfig(api.tokenOf(namespace, "epp"), api.port())));
    }

    void allow(String groups, String resources) {
        api.apply(namespace, """
                apiVersion: rbac.authorization.k8s.io/v1
                kind: Role
                metadata: {name: epp}
                rules: [{apiGroups: [%s], resources: [%s], verbs: [get, list, watch]}]
                ---
                apiVersion: rbac.authorization.k8s.io/v1
                kind: RoleBinding
                metadata: {name: epp}
                roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: epp}
                subjects: [{kind: ServiceAccount, name: epp, namespace: %s}]
                """.formatted(groups, resources, namespace));
    }

    void skip(Duration time) {
        skippedNanos.addAndGet(time.toNanos());
    }

    /** Waits, with discovery's time running fast enough to pass over its backoff. */
    void soon(Eventually.Check check) throws Exception {
        eventually(() -> {
            skip(Duration.ofMillis(100));
            check.run();
        });
    }

    /** Its protocol is h2c throughout, which is a matter for the gateway alone. */
    void applyPool(String app, int... ports) {
        String targetPorts =
                IntStream.of(ports).mapToObj(port -> "{number: " + port + "}").collect(joining(", "));
        api.apply(namespace, """
                apiVersion: inference.networking.k8s.io/v1
                kind: InferencePool
                metadata: {name: pool}
                spec:
                  selector: {matchLabels: {app: %s}}
                  targetPorts: [%s]
                  appProtocol: kubernetes.io/h2c
                  endpointPickerRef: {name: epp, port: {number: 9002}}
                """.formatted(app, targetPorts));
    }

    void applyAlpha(String group, String kind, String name, String spec) {
        api.apply(namespace, """
                apiVersion: %s/v1alpha2
                kind: %s
                metadata: {name: %s}
                spec: {%s}
                """.formatted(group, kind, name, spec));
    }

    void applyObjective(String group, String name, long priority) {
        applyAlpha(group, "InferenceObjective", name, "poolRef: {name: pool}, priority: " + priority);
    }

    Resource<GenericKubernetesResource> object(String group, String kind, String name) {
        return api.admin()
                .genericKubernetesResources(new Kind(group, kind).definition())
                .inNamespace(namespace)
                .withName(name);
    }

    static void beginTerminating(Resource<?> object) {
        object.patch(MERGE, "{\"metadata\": {\"finalizers\": [\"epp.io/test\"]}}");
        object.delete();
    }

    void startPod(String name, String ip) {
        api.startPod(namespace, name, ip, Map.of("app", "llm"));
    }

    PodResource pod(String name) {
        return api.admin().pods().inNamespace(namespace).withName(name);
    }

    /** Each as {@code name address}. */
    List<String> endpoints() {
        return datastore.snapshot().endpoints().stream()
                .map(endpoint -> endpoint.spec().name() + " " + endpoint.spec().address())
                .toList();
    }

    void awaitEndpoints(String... expected) throws Exception {
        eventually(() -> assertThat(endpoints()).containsExactlyInAnyOrder(expected));
    }

    void awaitReady() throws Exception {
        eventually(() -> assertThat(discovery.isReady()).isTrue());
    }

    void awaitOneLine(String text) throws Exception {
        eventually(() -> assertThat(linesWith(text)).hasSize(1));
    }

    List<String> linesWith(String text) {
        return log.lines().stream().filter(line -> line.contains(text)).toList();
    }

    Resolution resolve(String model, String objective) {
        return discovery.rules().resolve(model, objective, "", new Random(1));
    }

    int priorityOf(String objective) {
        return resolve("any", objective).priority();
    }
}
