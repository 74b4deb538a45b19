package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.server.Helm.Manifest;
import io.epp.testing.ApiServer;
import io.fabric8.kubernetes.api.model.Service;
import io.fabric8.kubernetes.api.model.apps.Deployment;
import io.fabric8.kubernetes.api.model.rbac.Role;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The names of the chart's objects, alone and under aliases in an umbrella chart. */
class ChartNamesTest {
    private static final String LONGEST_RELEASE = "r".repeat(53);
    private static final String PICKER = """
            {image: epp, replicas: 2, envoy: {enabled: true}, sidecar: {serviceAccount: decode},
             pool: {mode: create, matchLabels: {app: vllm}, targetPorts: [8000]}}
            """;

    @TempDir
    Path folder;

    @Test
    void plainInstallKeepsTheReleasedNamesAndSelectors() throws Exception {
        String[] values = {
            "--values=" + Files.writeString(folder.resolve("values.yaml"), PICKER),
            "metrics.serviceMonitor.enabled=true,config=text"
        };
        Manifest released = Helm.template(Helm.releasedChart(folder), LONGEST_RELEASE, values);
        Manifest today = Helm.template(Helm.CHART, LONGEST_RELEASE, values);

        assertThat(today.names()).containsExactlyInAnyOrderElementsOf(released.names());
        assertThat(today.tree("Deployment").at("/spec/selector"))
                .isEqualTo(released.tree("Deployment").at("/spec/selector"));
        assertThat(today.tree("Service").get("spec"))
                .isEqualTo(released.tree("Service").get("spec"));
        assertThat(today.all(Role.class))
                .map(Role::getRules)
                .isEqualTo(released.all(Role.class).stream().map(Role::getRules).toList());
    }

    @ParameterizedTest
    @CsvSource({"nameOverride=picker, llama-picker", "fullnameOverride=picker, picker"})
    void overridesRenameTheObjectsButNotThePool(String value, String name) throws Exception {
        Manifest release = Helm.template(value, "pool.mode=create,pool.matchLabels.a=b,pool.targetPorts={1}");

        assertThat(release.names())
                .contains("Deployment/" + name, "Service/" + name, "ServiceAccount/" + name, "InferencePool/llama");
        assertThat(release.tree("InferencePool")
                        .at("/spec/endpointPickerRef/name")
                        .asString())
                .isEqualTo(name);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            false | epp                 | code                | code.enabled=true
            true  | searchTeam_picker-1 | searchTeam_picker-2 | x=y
            false | a | b | a.nameOverride=epp,a.fullnameOverride=one,b.nameOverride=epp,b.fullnameOverride=two
            """)
    void twoAliasesAreTwoPickers(boolean isLong, String first, String second, String values) throws Exception {
        ApiServer api = ApiServer.shared();
        Manifest both = Helm.install(
                umbrella(Helm.CHART, first, second), api, api.newNamespace(), isLong ? LONGEST_RELEASE : "r", values);

        assertThat(both.names()).doesNotHaveDuplicates();
        List<Deployment> pickers = both.all(Deployment.class);
        assertThat(pickers).hasSize(2);
        for (Service service : both.all(Service.class)) {
            Map<String, String> selector = service.getSpec().getSelector();
            assertThat(pickers)
                    .filteredOn(picker -> picker.getSpec()
                            .getTemplate()
                            .getMetadata()
                            .getLabels()
                            .entrySet()
                            .containsAll(selector.entrySet()))
                    .map(picker -> picker.getMetadata().getName())
                    .containsExactly(service.getMetadata().getName());
        }
        assertThat(pickers)
                .flatMap(picker -> picker.getSpec()
                        .getTemplate()
                        .getSpec()
                        .getContainers()
                        .get(0)
                        .getArgs())
                .filteredOn(argument -> argument.matches("--(pool|ha-lease)-name=.*"))
                .hasSizeGreaterThan(2)
                .doesNotHaveDuplicates();
        assertThat(both.all(Role.class))
                .flatMap(Role::getRules)
                .flatMap(rule -> rule.getResourceNames())
                .as("the Leases")
                .hasSize(2)
                .doesNotHaveDuplicates();
    }

    @ParameterizedTest
    @ValueSource(strings = {"chat.nameOverride=epp", "chat.fullnameOverride=r-epp"})
    void upgradeDoesNotRenameAReleasedAliasUnasked(String keepsName) throws Exception {
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        Manifest before =
                Helm.install(umbrella(Helm.releasedChart(folder), "chat"), api, namespace, "r", "chat.config=text");
        Path today = umbrella(Helm.CHART, "chat");

        assertThatThrownBy(() -> Helm.install(today, api, namespace, "r", "--no-hooks"))
                .hasMessageContaining("set nameOverride=epp to keep it");
        assertThat(Helm.install(today, api, namespace, "r", "--no-hooks", keepsName)
                        .names())
                .containsExactlyInAnyOrderElementsOf(before.names());
    }

    private Path umbrella(Path chart, String... aliases) throws Exception {
        Path root = Files.createTempDirectory(folder, "umbrella");
        Files.createSymbolicLink(Files.createDirectory(root.resolve("charts")).resolve(chart.getFileName()), chart);
        Files.writeString(
                root.resolve("Chart.yaml"),
                "apiVersion: v2\nname: umbrella\nversion: 1.0.0\ndependencies:\n"
                        + each(aliases, "- {name: epp, version: '*', alias: %s}\n"));
        Files.writeString(root.resolve("values.yaml"), each(aliases, "%s: " + PICKER));
        return root;
    }

    private static String each(String[] aliases, String format) {
        return Stream.of(aliases).map(format::formatted).collect(Collectors.joining());
    }
}
