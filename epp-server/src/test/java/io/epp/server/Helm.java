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

    private static final String CHART =
            RealParts.repository().resolve("deploy/chart").toString();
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

        List<String> kinds() {
            return objects.stream().map(HasMetadata::getKind).toList();
        }
    }

    static void lint(String... values) throws Exception {
        run(List.of("lint", "--strict", CHART), values);
    }

    /** Renders {@link #RELEASE} in {@link #NAMESPACE}, without a cluster. */
    static Manifest template(String... values) throws Exception {
        return parse(run(List.of("template", RELEASE, CHART, "--namespace", NAMESPACE), values), "");
    }

    /** Installs or upgrades. The Deployment, the Service and the ServiceAccount are named {@code <release>-epp}. */
    static Manifest install(ApiServer server, String namespace, String release, String... values) throws Exception {
        String json = run(
                List.of(
                        "upgrade",
                        "--install",
                        release,
                        CHART,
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
        command.add("--set=image=epp:test");
        for (String value : values) {
            command.add(value.startsWith("--") ? value : "--set=" + value);
        }
        Path home = Files.createDirectories(Path.of("target", "helm")).toAbsolutePath();
        Path out = Files.createTempFile(home, "out", ".txt");
        Path err = Files.createTempFile(home, "err", ".txt");
        var builder = new ProcessBuilder(command).redirectOutput(out.toFile()).redirectError(err.toFile());
        // The developer's own cluster and settings must play no part.
        Map<String, String> environment = builder.environment();
        environment.keySet().removeIf(name -> name.startsWith("HELM_") || name.startsWith("KUBE"));
        environment.put("KUBECONFIG", home.resolve("no-kubeconfig").toString());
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
