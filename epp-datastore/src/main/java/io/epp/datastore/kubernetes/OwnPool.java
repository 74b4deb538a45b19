package io.epp.datastore.kubernetes;

import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientException;
import java.io.IOException;
import java.util.List;

/** Finds the InferencePool that selects a pod. */
public final class OwnPool {
    private OwnPool() {}

    /** Throws with the cause unless exactly one pool of that group does. */
    public static PoolSource.Pool of(KubernetesClient client, String namespace, String podName, String group)
            throws IOException {
        try {
            Pod pod = client.pods().inNamespace(namespace).withName(podName).get();
            if (pod == null) {
                throw new IOException("there is no pod " + namespace + "/" + podName);
            }
            List<String> names = client
                    .genericKubernetesResources(new Kind(group, "InferencePool").definition())
                    .inNamespace(namespace)
                    .list()
                    .getItems()
                    .stream()
                    .filter(pool -> pod.getMetadata()
                            .getLabels()
                            .entrySet()
                            .containsAll(
                                    PoolSpec.labelsOf(group, Field.specOf(pool)).entrySet()))
                    .map(pool -> pool.getMetadata().getName())
                    .toList();
            if (names.size() != 1) {
                throw new IOException(
                        names.isEmpty()
                                ? "no InferencePool selects it"
                                : "several InferencePools select it: " + String.join(", ", names));
            }
            return new PoolSource.Pool(namespace, group, names.get(0));
        } catch (KubernetesClientException | IllegalArgumentException e) {
            throw new IOException(
                    "it cannot read its pod and the InferencePools: "
                            + ApiFailure.of(e).reason()
                            + "; its ServiceAccount needs get, list and watch on pods and inferencepools, even with a named pool",
                    e);
        }
    }
}
