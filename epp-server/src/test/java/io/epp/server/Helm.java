package io.epp.server;

import io.epp.testing.ApiServer;
import io.epp.testing.RealParts;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.client.utils.KubernetesSerialization;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/**
 * The real Helm on {@code deploy/chart}. A value is written as for {@code --set}, such as {@code replicas=2}; one that
 * starts with two dashes, such as {@code --set-file=config=FILE}, is passed as it is. The image is already set.
 */
final class Helm {
    static final String NAMESPACE = "serving";
    static final String RELEASE = "llama";

    static final Path CHART = RealParts.repository().resolve("deploy/chart");

    private static final String RELEASED_COMMIT = "9a770bd";
    private static final Pattern DOCUMENT_START = Pattern.compile("^---$", Pattern.MULTILINE);
    private static final KubernetesSerialization YAML = new KubernetesSerialization();

    private Helm() {}

    /** Helm failed. The message is what it said. */
    static final class Refused extends Exception {
        Refused(String message) {
            super(message);
        }
    }

    /** The objects of a release. */
    record Manifest(List<HasMetadata> objects, String notes) {
        <T> List<T> all(Class<T> type) {
            return objects.stream().filter(type::isInstance).map(type::cast).toList();
        }

        <T> T only(Class<T> type) {
            List<T> found = all(type);
            if (found.size() != 1) {
                throw new AssertionError("expected one " + type.getSimpleName() + " in " + kinds());
            }
            return found.get(0);
        }

        /** The one object of that kind as a tree, for kinds whose model the picker does not ship. */
        JsonNode tree(String kind) {
            List<HasMetadata> found = objects.stream()
                    .filter(object -> object.getKind().equals(kind))
                    .toList();
            if (found.size() != 1) {
                throw new AssertionError("expected one " + kind + " in " + kinds());
            }
            return JsonMapper.shared().readTree(YAML.asJson(found.get(0)));
        }

        /** Each object as {@code kind/name}. */
        List<String> names() {
            return objects.stream()
                    .map(object -> object.getKind() + "/" + object.getMetadata().getName())
                    .toList();
        }

        List<String> kinds() {
            return objects.stream().map(HasMetadata::getKind).toList();
        }
    }

    static void lint(String... values) throws Exception {
        run(List.of("lint", "--strict", CHART.toString()), values);
    }

    /** Renders {@link #RELEASE} in {@link #NAMESPACE}, without a cluster and without hooks. */
    static Manifest template(String... values) throws Exception {
        return template(CHART, RELEASE, values);
    }

    static Manifest template(Path chart, String release, String... values) throws Exception {
        return parse(
                run(List.of("template", release, chart.toString(), "--namespace", NAMESPACE, "--no-hooks"), values),
                "");
    }

    /** The chart of the last release, packed into that folder. Skips the test in a clone without that commit. */
    static Path releasedChart(Path folder) throws Exception {
        Path archive = folder.resolve("epp-0.1.0.tgz");
        Process git = new ProcessBuilder(
                        RealParts.program("git").toString(),
                        "archive",
                        "--prefix=epp/",
                        "--output=" + archive,
                        RELEASED_COMMIT + ":deploy/chart")
                .directory(RealParts.repository().toFile())
                .start();
        RealParts.require(
                git.waitFor() == 0, "the chart of commit " + RELEASED_COMMIT + " needs a clone with full history");
        return archive;
    }

    /**
     * Installs or upgrades. The Deployment, the Service and the ServiceAccount are named {@code <release>-epp}. An upgrade
     * waits for the chart's Job, which only a {@link Cluster} runs; elsewhere pass {@code --no-hooks}.
     */
    static Manifest install(ApiServer server, String namespace, String release, String... values) throws Exception {
        return install(CHART, server, namespace, release, values);
    }

    static Manifest install(Path chart, ApiServer server, String namespace, String release, String... values)
            throws Exception {
        String json = run(
                List.of(
                        "upgrade",
                        "--install",
                        release,
                        chart.toString(),
                        "--namespace=" + namespace,
                        "--kubeconfig=" + server.adminKubeconfig(),
                        "--output=json"),
                values);
        JsonNode installed = JsonMapper.shared().readTree(json);
        return parse(
                installed.get("manifest").asString(),
                installed.at("/info/notes").asString());
    }

    private static Manifest parse(String yaml, String notes) {
        return new Manifest(
                DOCUMENT_START
                        .splitAsStream(yaml)
                        .filter(document -> !document.isBlank())
                        .map(document -> YAML.<HasMetadata>unmarshal(document))
                        .toList(),
                notes);
    }

    private static String run(List<String> arguments, String... values) throws Exception {
        List<String> command = new ArrayList<>(List.of(RealParts.program("helm").toString()));
        command.addAll(arguments);
        // An umbrella chart ignores this.
        command.add("--set=image=epp:test");
        for (String value : values) {
            command.add(value.startsWith("--") ? value : "--set=" + value);
        }
        return execute(new ProcessBuilder(command), null);
    }

    /** Runs a script that calls Helm, as the server's administrator, and gives its output. */
    static String shell(ApiServer server, Path folder, String script) throws Exception {
        RealParts.program("helm");
        return execute(new ProcessBuilder("bash", "-ec", script).directory(folder.toFile()), server.adminKubeconfig());
    }

    private static String execute(ProcessBuilder builder, Path kubeconfig) throws Exception {
        Path home = Files.createDirectories(Path.of("target", "helm")).toAbsolutePath();
        Path out = Files.createTempFile(home, "out", ".txt");
        Path err = Files.createTempFile(home, "err", ".txt");
        builder.redirectOutput(out.toFile()).redirectError(err.toFile());
        // The developer's own cluster and settings must play no part.
        Map<String, String> environment = builder.environment();
        environment.keySet().removeIf(name -> name.startsWith("HELM_") || name.startsWith("KUBE"));
        environment.put("KUBECONFIG", (kubeconfig == null ? home.resolve("no-kubeconfig") : kubeconfig).toString());
        for (String name : List.of("HELM_CACHE_HOME", "HELM_CONFIG_HOME", "HELM_DATA_HOME", "KUBECACHEDIR")) {
            environment.put(name, home.resolve(name).toString());
        }
        Process process = builder.start();
        try {
            if (process.waitFor() != 0) {
                throw new Refused(Files.readString(err) + Files.readString(out));
            }
            return Files.readString(out);
        } finally {
            process.destroyForcibly();
        }
    }
}
