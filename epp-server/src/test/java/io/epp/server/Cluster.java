package io.epp.server;

import static io.grpc.health.v1.HealthCheckResponse.ServingStatus.SERVING;

import io.epp.datastore.Clock;
import io.epp.server.cli.EppCommand;
import io.epp.server.cli.ServerOptions;
import io.epp.server.process.PickerServer;
import io.epp.server.support.SetupException;
import io.epp.testing.ApiServer;
import io.epp.testing.RealParts;
import io.fabric8.kubernetes.api.model.Container;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodStatusBuilder;
import io.fabric8.kubernetes.api.model.Volume;
import io.fabric8.kubernetes.api.model.VolumeMount;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import picocli.CommandLine.ParameterException;

/**
 * A namespace in which Deployments and Jobs run. The controllers are the real ones. This class stands in for the
 * kubelet: it fills each pod's volumes, runs epp in this process with the pod's arguments and account, and reports
 * what the readiness probe says.
 */
final class Cluster implements AutoCloseable {
    final ApiServer api = ApiServer.shared();
    final String namespace = api.newNamespace();

    private final Path folder;
    private final Process controllers;
    private final ScheduledExecutorService kubelet = Executors.newSingleThreadScheduledExecutor();
    private final Map<String, PickerServer> running = new HashMap<>();
    private final Map<String, String> failures = new HashMap<>();
    private final Map<String, Integer> failedProbes = new HashMap<>();
    private int outages;
    private boolean wasReady;
    private Exception fault;

    Cluster(Path folder) throws Exception {
        this.folder = folder;
        controllers = new ProcessBuilder(
                        RealParts.program("kube-controller-manager").toString(),
                        "--kubeconfig=" + api.adminKubeconfig(),
                        "--controllers=deployment,replicaset,job",
                        "--leader-elect=false",
                        "--kube-api-qps=200",
                        "--secure-port=0")
                .redirectErrorStream(true)
                .redirectOutput(folder.resolve("controllers.log").toFile())
                .start();
        var unused = kubelet.scheduleWithFixedDelay(this::syncAll, 0, 100, TimeUnit.MILLISECONDS);
    }

    /** The pods of Deployments. */
    List<Pod> pods() {
        return allPods().stream().filter(pod -> !isJob(pod)).toList();
    }

    List<String> podNames() {
        return pods().stream().map(Cluster::nameOf).toList();
    }

    List<String> readyPods() {
        return pods().stream().filter(Cluster::isReady).map(Cluster::nameOf).toList();
    }

    /** What each container that failed has said. */
    synchronized List<String> failures() {
        return List.copyOf(failures.values());
    }

    /** How often the namespace has lost its last ready pod. */
    synchronized int outages() {
        return outages;
    }

    synchronized PickerServer picker(String pod) {
        if (!running.containsKey(pod)) {
            throw new AssertionError(pod + " does not run: " + failures, fault);
        }
        return running.get(pod);
    }

    /** Starts the pod's container again, as after a crash. Its volumes stay. */
    synchronized void restart(String pod) {
        running.remove(pod).close();
        syncAll();
    }

    private List<Pod> allPods() {
        return api.admin().pods().inNamespace(namespace).list().getItems().stream()
                .filter(pod -> !pod.getMetadata().getOwnerReferences().isEmpty())
                .toList();
    }

    private synchronized void syncAll() {
        try {
            List<Pod> pods = allPods();
            boolean isReady = pods.stream().anyMatch(Cluster::isReady);
            outages += wasReady && !isReady ? 1 : 0;
            wasReady = isReady;
            for (String name : List.copyOf(running.keySet())) {
                if (pods.stream().map(Cluster::nameOf).noneMatch(name::equals)) {
                    running.remove(name).close();
                }
            }
            for (Pod pod : pods) {
                sync(pod);
            }
        } catch (KubernetesClientException changedMeanwhile) {
            // The next round reads the pods again.
        } catch (IOException | RuntimeException e) {
            fault = e;
        }
    }

    private void sync(Pod pod) throws IOException {
        String name = nameOf(pod);
        Container container = pod.getSpec().getContainers().get(0);
        for (Volume volume : pod.getSpec().getVolumes()) {
            fill(Files.createDirectories(folder.resolve(name).resolve(volume.getName())), filesOf(pod, volume));
        }
        if (isJob(pod)) {
            if (pod.getStatus().getPhase().equals("Pending")) {
                report(pod, runToEnd(name, argumentsOf(name, container)) ? "Succeeded" : "Failed", false);
            }
            return;
        }
        if (!running.containsKey(name) && !failures.containsKey(name)) {
            start(pod, container);
        }
        boolean passes = running.containsKey(name)
                && TestPicker.health(
                                running.get(name).healthPort(),
                                container.getReadinessProbe().getGrpc().getService())
                        == SERVING;
        int misses = passes ? 0 : failedProbes.getOrDefault(name, 0) + 1;
        failedProbes.put(name, misses);
        boolean ready = passes
                || (isReady(pod) && misses < container.getReadinessProbe().getFailureThreshold());
        if (ready != isReady(pod) || pod.getStatus().getPhase().equals("Pending")) {
            report(pod, "Running", ready);
        }
    }

    private boolean runToEnd(String pod, List<String> arguments) {
        var said = new StringWriter();
        var out = new PrintWriter(said, true);
        if (EppCommand.commandLine().setOut(out).setErr(out).execute(arguments.toArray(String[]::new)) == 0) {
            return true;
        }
        failures.put(pod, said.toString());
        return false;
    }

    private void start(Pod pod, Container container) throws IOException {
        Map<String, String> environment = new HashMap<>();
        container
                .getEnv()
                .forEach(variable -> environment.put(
                        variable.getName(),
                        variable.getValueFrom() == null
                                ? variable.getValue()
                                : field(
                                        pod,
                                        variable.getValueFrom().getFieldRef().getFieldPath())));
        List<String> arguments = new ArrayList<>(Jar.onLoopback(argumentsOf(nameOf(pod), container)));
        arguments.add("--kubeconfig="
                + api.kubeconfig(api.tokenOf(namespace, pod.getSpec().getServiceAccountName()), api.port()));
        try {
            var options = ServerOptions.of(environment, arguments.toArray(String[]::new));
            running.put(nameOf(pod), new PickerServer(options.settings(), Clock.SYSTEM, new SplittableRandom(1)));
        } catch (SetupException | ParameterException e) {
            failures.put(nameOf(pod), e.getMessage());
        }
    }

    /** The container's arguments, with each mount's path changed to the folder that stands for it. */
    private List<String> argumentsOf(String pod, Container container) {
        List<String> arguments = new ArrayList<>(container.getArgs());
        for (VolumeMount mount : container.getVolumeMounts()) {
            String path = "=" + mount.getMountPath();
            arguments.replaceAll(argument -> argument.endsWith(path) || argument.contains(path + "/")
                    ? argument.replace(path, "=" + folder.resolve(pod).resolve(mount.getName()))
                    : argument);
        }
        return arguments;
    }

    /** Null for a volume whose content the kubelet leaves alone. */
    private Map<String, String> filesOf(Pod pod, Volume volume) {
        if (volume.getDownwardAPI() != null) {
            Map<String, String> files = new HashMap<>();
            volume.getDownwardAPI()
                    .getItems()
                    .forEach(item -> files.put(
                            item.getPath(), field(pod, item.getFieldRef().getFieldPath())));
            return files;
        }
        var map = volume.getConfigMap() == null
                ? null
                : api.admin()
                        .configMaps()
                        .inNamespace(namespace)
                        .withName(volume.getConfigMap().getName())
                        .get();
        return map == null ? null : map.getData();
    }

    private void fill(Path volume, Map<String, String> files) throws IOException {
        if (files == null) {
            return;
        }
        try (Stream<Path> present = Files.list(volume)) {
            for (Path file : present.toList()) {
                if (!files.containsKey(file.getFileName().toString())) {
                    Files.delete(file);
                }
            }
        }
        for (var entry : files.entrySet()) {
            Path file = volume.resolve(entry.getKey());
            if (!Files.exists(file) || !Files.readString(file).equals(entry.getValue())) {
                Files.move(
                        Files.writeString(folder.resolve("next"), entry.getValue()),
                        file,
                        StandardCopyOption.ATOMIC_MOVE);
            }
        }
    }

    private static String field(Pod pod, String path) {
        var metadata = pod.getMetadata();
        String key = path.replaceAll(".*\\['|']", "");
        return switch (path.replaceAll("\\[.*", "")) {
            case "metadata.name" -> metadata.getName();
            case "metadata.namespace" -> metadata.getNamespace();
            case "metadata.labels" -> metadata.getLabels().getOrDefault(key, "");
            case "metadata.annotations" -> metadata.getAnnotations().getOrDefault(key, "");
            default -> throw new IllegalArgumentException(path);
        };
    }

    private void report(Pod pod, String phase, boolean ready) {
        pod.setStatus(new PodStatusBuilder()
                .withPhase(phase)
                .addNewCondition()
                .withType("Ready")
                .withStatus(ready ? "True" : "False")
                .endCondition()
                .build());
        api.admin().resource(pod).updateStatus();
    }

    private static boolean isJob(Pod pod) {
        return pod.getSpec().getRestartPolicy().equals("Never");
    }

    private static boolean isReady(Pod pod) {
        return pod.getStatus().getConditions().stream()
                .anyMatch(condition -> condition.getType().equals("Ready")
                        && condition.getStatus().equals("True"));
    }

    private static String nameOf(Pod pod) {
        return pod.getMetadata().getName();
    }

    @Override
    public void close() throws InterruptedException {
        controllers.destroyForcibly().waitFor();
        kubelet.shutdown();
        synchronized (this) {
            running.values().forEach(PickerServer::close);
        }
        if (fault != null) {
            throw new AssertionError("a pod could not be run", fault);
        }
    }
}
