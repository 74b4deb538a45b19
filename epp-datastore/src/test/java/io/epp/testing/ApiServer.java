package io.epp.testing;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.kubernetes.KubernetesClients;
import io.fabric8.kubernetes.api.model.GenericKubernetesResource;
import io.fabric8.kubernetes.api.model.NamespaceBuilder;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.api.model.ServiceAccountBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyPairGenerator;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Deque;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;

/** A real kube-apiserver and etcd on loopback, with the CRDs that the picker reads. */
public final class ApiServer implements AutoCloseable {
    private static final String ADMIN_TOKEN = UUID.randomUUID().toString();
    private static ApiServer shared;

    private final AtomicInteger namespaces = new AtomicInteger();
    private final Path folder =
            Files.createTempDirectory(Path.of("target"), "apiserver").toAbsolutePath();
    private final int port = RealParts.freePort();
    private final KubernetesClient admin;
    private final Deque<Process> started = new ArrayDeque<>();
    private ProcessBuilder lastCommand;

    private ApiServer(List<String> crds) throws Exception {
        Path etcd = RealParts.program("etcd");
        Path apiServer = RealParts.program("kube-apiserver");
        String client = "http://127.0.0.1:" + RealParts.freePort();
        String peer = "http://127.0.0.1:" + RealParts.freePort();
        run(
                etcd,
                "--data-dir=etcd",
                "--listen-client-urls=" + client,
                "--advertise-client-urls=" + client,
                "--listen-peer-urls=" + peer,
                "--initial-advertise-peer-urls=" + peer,
                "--initial-cluster=default=" + peer);
        var keys = KeyPairGenerator.getInstance("RSA");
        keys.initialize(2048);
        String key = Base64.getMimeEncoder()
                .encodeToString(keys.generateKeyPair().getPrivate().getEncoded());
        Files.writeString(
                folder.resolve("sa.key"), "-----BEGIN %s-----\n%s\n-----END %1$s-----\n".formatted("PRIVATE KEY", key));
        Files.writeString(folder.resolve("tokens.csv"), ADMIN_TOKEN + ",admin,1,system:masters\n");
        run(
                apiServer,
                "--etcd-servers=" + client,
                "--bind-address=127.0.0.1",
                "--advertise-address=127.0.0.1",
                "--secure-port=" + port,
                "--cert-dir=certs",
                "--endpoint-reconciler-type=none",
                "--service-cluster-ip-range=127.1.0.0/24",
                "--service-account-key-file=sa.key",
                "--service-account-signing-key-file=sa.key",
                "--service-account-issuer=https://127.0.0.1:" + port,
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                "--disable-admission-plugins=ServiceAccount");
        eventually(() -> assertThat(folder.resolve("certs/apiserver.key"))
                .as("see the logs in %s", folder)
                .exists());
        admin = KubernetesClients.create(adminKubeconfig());
        eventually(() -> assertThat(get("/readyz")).isEqualTo("ok"));
        for (String crd : crds) {
            install(admin.getKubernetesSerialization().unmarshal(crd, GenericKubernetesResource.class));
        }
    }

    /** The server that all tests of a JVM share, which has our minimal CRDs. Skips the test if a program is missing. */
    public static synchronized ApiServer shared() throws Exception {
        if (shared == null) {
            shared = new ApiServer(Crds.minimal());
        }
        return shared;
    }

    /** Starts another server, which the caller closes. Skips the test if the published CRDs are missing. */
    public static ApiServer withPublishedCrds() throws Exception {
        return new ApiServer(Crds.published());
    }

    @Override
    public void close() {
        admin.close();
        started.forEach(Process::destroyForcibly);
    }

    public KubernetesClient admin() {
        return admin;
    }

    public int port() {
        return port;
    }

    /** Kills the API server, but not etcd, and returns once another is ready. */
    public void killFor(Duration outage) throws Exception {
        started.pop().destroyForcibly().waitFor();
        Thread.sleep(outage.toMillis());
        startLast();
        eventually(() -> assertThat(get("/readyz")).isEqualTo("ok"));
    }

    public String newNamespace() {
        String name = "test-" + namespaces.incrementAndGet();
        admin.resource(new NamespaceBuilder()
                        .withNewMetadata()
                        .withName(name)
                        .endMetadata()
                        .build())
                .create();
        return name;
    }

    /** Creates or replaces the objects of a YAML text. */
    public void apply(String namespace, String yaml) {
        admin.resourceList(yaml).inNamespace(namespace).forceConflicts().serverSideApply();
    }

    /** A pod that is Ready at that address, as a kubelet would report it. */
    public Pod startPod(String namespace, String name, String ip, Map<String, String> labels) {
        Pod created = admin.resource(new PodBuilder()
                        .withNewMetadata()
                        .withNamespace(namespace)
                        .withName(name)
                        .withLabels(labels)
                        .endMetadata()
                        .withNewSpec()
                        .addNewContainer()
                        .withName("engine")
                        .withImage("engine")
                        .endContainer()
                        .endSpec()
                        .build())
                .create();
        return admin.resource(created.edit()
                        .editStatus()
                        .withPhase("Running")
                        .withPodIP(ip)
                        .addNewPodIP(ip)
                        .addNewCondition()
                        .withType("Ready")
                        .withStatus("True")
                        .endCondition()
                        .endStatus()
                        .build())
                .updateStatus();
    }

    /** A token of that service account, which is created if need be. */
    public String tokenOf(String namespace, String account) {
        var accounts = admin.serviceAccounts().inNamespace(namespace);
        if (accounts.withName(account).get() == null) {
            accounts.resource(new ServiceAccountBuilder()
                            .withNewMetadata()
                            .withName(account)
                            .endMetadata()
                            .build())
                    .create();
        }
        return accounts.withName(account).tokenRequest().getStatus().getToken();
    }

    public Path adminKubeconfig() throws IOException {
        return kubeconfig(ADMIN_TOKEN, port);
    }

    /** The port is this server's, or that of a proxy in front of it. */
    public Path kubeconfig(String token, int throughPort) throws IOException {
        return Files.writeString(Files.createTempFile(folder, "kubeconfig", ".yaml"), """
                apiVersion: v1
                kind: Config
                current-context: test
                contexts: [{name: test, context: {cluster: test, user: test}}]
                clusters: [{name: test, cluster: {server: "https://127.0.0.1:%d", certificate-authority: "%s"}}]
                users: [{name: test, user: {token: "%s"}}]
                """.formatted(
                        throughPort, folder.resolve("certs/apiserver.crt"), token));
    }

    private void install(GenericKubernetesResource crd) throws Exception {
        admin.resource(crd).create();
        String path = "/apis/" + crd.get("spec", "group") + "/" + crd.get("spec", "versions", 0, "name");
        eventually(() -> assertThat(get(path)).contains("\"" + crd.get("spec", "names", "plural") + "\""));
    }

    private String get(String path) {
        try {
            return admin.raw(path);
        } catch (KubernetesClientException notYet) {
            return notYet.toString();
        }
    }

    private void run(Path program, String... flags) throws IOException {
        List<String> command = new ArrayList<>(List.of(program.toString()));
        command.addAll(List.of(flags));
        lastCommand = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .redirectOutput(ProcessBuilder.Redirect.appendTo(
                        folder.resolve(program.getFileName() + ".log").toFile()));
        startLast();
    }

    private void startLast() throws IOException {
        Process process = lastCommand.start();
        started.push(process);
        Runtime.getRuntime().addShutdownHook(new Thread(process::destroyForcibly));
    }
}
