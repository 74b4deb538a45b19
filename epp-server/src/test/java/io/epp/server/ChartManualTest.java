package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.cli.EppCommand;
import io.epp.testing.RealParts;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.yaml.snakeyaml.Yaml;

/** The chart's two pages in the manual. */
class ChartManualTest {
    private static final Pattern HELM_COMMAND = Pattern.compile("^helm (.*\\\\\n)*.*", Pattern.MULTILINE);
    private static final Pattern VALUES_FILE = Pattern.compile("```yaml\n# (\\S+\\.yaml)\n(.*?)```", Pattern.DOTALL);

    /** The chart makes these kinds but the picker does not read them, so any content will do. */
    private static final String CRD = """
            apiVersion: apiextensions.k8s.io/v1
            kind: CustomResourceDefinition
            metadata: {name: %2$s.%3$s, annotations: {api-approved.kubernetes.io: "unapproved, for tests only"}}
            spec:
              group: %3$s
              scope: Namespaced
              names: {kind: %1$s, plural: %2$s}
              versions:
                - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
            """;

    @TempDir
    Path folder;

    private static String page(String name) throws Exception {
        return Files.readString(RealParts.repository().resolve("docs").resolve(name));
    }

    @Test
    void helmCommandsRunInOrderAndGiveReadyPickers() throws Exception {
        String pages = page("start/install.md") + page("reference/chart.md");
        for (String shipped : List.of("deploy", "config")) {
            Files.createSymbolicLink(
                    folder.resolve(shipped), RealParts.repository().resolve(shipped));
        }
        for (var file : VALUES_FILE.matcher(pages).results().toList()) {
            Files.writeString(folder.resolve(file.group(1)), file.group(2));
        }
        try (var cluster = new Cluster(folder)) {
            Stream.of(
                            CRD.formatted("HTTPRoute", "httproutes", "gateway.networking.k8s.io"),
                            CRD.formatted("ServiceMonitor", "servicemonitors", "monitoring.coreos.com"),
                            CRD.formatted("PrometheusRule", "prometheusrules", "monitoring.coreos.com"))
                    .forEach(crd -> cluster.api.apply(cluster.namespace, crd));

            for (var command : HELM_COMMAND.matcher(pages).results().toList()) {
                Helm.shell(cluster.api, folder, "IMAGE=epp\n" + command.group().replace("serving", cluster.namespace));
            }

            eventually(() -> assertThat(cluster.readyPods())
                    .map(pod -> pod.replaceFirst("-.*", ""))
                    .containsExactly("chat", "llama", "prod"));
            assertThat(cluster.failures()).isEmpty();
        }
        assertThat(EppCommand.commandLine()
                        .execute("check-config", folder.resolve("rendered.yaml").toString()))
                .isZero();
    }

    @Test
    void referenceNamesEveryValue() throws Exception {
        String reference = page("reference/chart.md");
        Map<String, Object> values = new Yaml().load(Files.readString(Helm.CHART.resolve("values.yaml")));

        values.forEach((key, value) -> {
            assertThat(reference).containsPattern("`" + key + "[`.]");
            if (value instanceof Map<?, ?> group && !key.matches("resources|podSecurityContext")) {
                group.keySet().forEach(inner -> assertThat(reference).containsPattern("[`.]" + inner + "[`.]"));
            }
        });
    }
}
