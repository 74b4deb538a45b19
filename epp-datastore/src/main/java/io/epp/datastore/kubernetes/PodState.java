package io.epp.datastore.kubernetes;

import static java.util.Objects.requireNonNullElse;

import io.epp.datastore.Address;
import io.fabric8.kubernetes.api.model.ObjectMeta;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodStatus;
import java.time.Instant;
import java.util.Map;
import java.util.Optional;

/**
 * All that is kept of a pod.
 *
 * @param ip empty if it has none, as is {@code nodeIp}
 */
record PodState(
        String name,
        String uid,
        Instant created,
        Map<String, String> labels,
        ActivePorts activePorts,
        String ip,
        String nodeIp,
        boolean ready,
        boolean terminating) {

    static PodState of(Pod pod) {
        ObjectMeta metadata = pod.getMetadata();
        PodStatus status = requireNonNullElse(pod.getStatus(), new PodStatus());
        String ip = requireNonNullElse(status.getPodIP(), "");
        return new PodState(
                metadata.getName(),
                metadata.getUid(),
                Instant.parse(metadata.getCreationTimestamp()),
                Map.copyOf(metadata.getLabels()),
                ActivePorts.of(metadata.getAnnotations()),
                ip.isEmpty() ? ip : Address.canonicalIp(ip),
                requireNonNullElse(status.getHostIP(), ""),
                status.getConditions().stream()
                        .anyMatch(condition ->
                                "Ready".equals(condition.getType()) && "True".equals(condition.getStatus())),
                pod.isMarkedForDeletion());
    }

    Optional<String> whyNotServing() {
        if (terminating) {
            return Optional.of("pod is terminating");
        }
        if (ip.isEmpty()) {
            return Optional.of("pod has no IP address");
        }
        return ready ? Optional.empty() : Optional.of("pod is not Ready");
    }
}
