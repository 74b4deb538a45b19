package io.epp.datastore.kubernetes;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.testing.ApiServer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class KubernetesClientsTest {
    @Test
    void clientActsAsTheKubeconfigsUser() throws Exception {
        ApiServer api = ApiServer.shared();
        String namespace = api.newNamespace();
        api.startPod(namespace, "a", "127.0.0.2", Map.of());

        try (var admin = KubernetesClients.create(api.adminKubeconfig());
                var nobody = KubernetesClients.create(api.kubeconfig(api.tokenOf(namespace, "nobody"), api.port()))) {
            assertThat(admin.pods()
                            .inNamespace(namespace)
                            .withName("a")
                            .get()
                            .getStatus()
                            .getPodIP())
                    .isEqualTo("127.0.0.2");
            assertThatThrownBy(() -> nobody.pods().inNamespace(namespace).list())
                    .hasFieldOrPropertyWithValue("code", 403);
        }
    }

    @Test
    void kubeconfigThatNamesNoClusterIsRefused(@TempDir Path folder) throws Exception {
        Path file = Files.writeString(folder.resolve("config"), "apiVersion: v1\nkind: Config\n");

        assertThatThrownBy(() -> KubernetesClients.create(file)).hasMessageContaining("no current-context");
    }
}
