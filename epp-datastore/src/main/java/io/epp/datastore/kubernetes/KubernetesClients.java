package io.epp.datastore.kubernetes;

import io.fabric8.kubernetes.client.Config;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import org.jspecify.annotations.Nullable;

/** Finds the cluster as the Go pickers do: a kubeconfig that is named, the pod's own account, the user's kubeconfig. */
public final class KubernetesClients {
    private KubernetesClients() {}

    /** Quick, and dials nothing. */
    public static boolean isConfigured(@Nullable Path kubeconfig) {
        String named = System.getenv("KUBECONFIG");
        return kubeconfig != null
                || (named != null && !named.isEmpty())
                || System.getenv("KUBERNETES_SERVICE_HOST") != null
                || Files.isRegularFile(Path.of(System.getProperty("user.home"), ".kube", "config"));
    }

    /** Takes seconds, most of it loading classes. Throws rather than guess a host. */
    public static KubernetesClient create(@Nullable Path kubeconfig) {
        Config config = kubeconfig == null
                ? Config.autoConfigure(null)
                : Config.fromKubeconfig(new File(kubeconfig.toString()));
        if (config.getCurrentContext() == null
                && (kubeconfig != null || System.getenv("KUBERNETES_SERVICE_HOST") == null)) {
            throw new IllegalArgumentException("it is missing, or has no current-context");
        }
        // Each caller retries in its own way, and must first learn of the failure.
        config.setRequestRetryBackoffLimit(0);
        // Over HTTP/2 the JDK's client keeps sending new requests into a connection that has silently died.
        config.setHttp2Disable(true);
        return new KubernetesClientBuilder().withConfig(config).build();
    }
}
