package io.epp.datastore.kubernetes;

import static java.util.Comparator.comparing;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.EndpointSpec;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Turns pods into the datastore's endpoints, and explains each arrival and departure. Used by one thread. */
final class Membership {
    private static final String RANK = "-rank-";

    private final String namespace;
    private final Datastore datastore;
    private List<EndpointSpec> members = List.of();
    private Map<String, PodState> appliedPods = Map.of();
    private @Nullable PoolSpec appliedPool;

    Membership(String namespace, Datastore datastore) {
        this.namespace = namespace;
        this.datastore = datastore;
    }

    /** The pods are all that match the pool's selector, by name. */
    void apply(PoolSpec pool, Map<String, PodState> pods) {
        List<EndpointSpec> next = endpoints(pool, pods);
        if (!next.equals(members)) {
            members = next;
            datastore.replace(next, joined -> whyJoined(joined, pool), left -> whyLeft(left, pool, pods));
        }
        appliedPods = pods;
        appliedPool = pool;
    }

    void clear(String reason) {
        if (!members.isEmpty()) {
            members = List.of();
            datastore.replace(List.of(), reason);
        }
        appliedPods = Map.of();
        appliedPool = null;
    }

    private List<EndpointSpec> endpoints(PoolSpec pool, Map<String, PodState> pods) {
        // A pod on a lost node stays Ready for a while after its IP is given out again, so the newest claim wins.
        List<PodState> newestFirst = pods.values().stream()
                .filter(pod -> pod.whyNotServing().isEmpty())
                .sorted(comparing(PodState::created).reversed().thenComparing(PodState::name))
                .toList();
        Set<Address> claimed = new HashSet<>();
        List<EndpointSpec> endpoints = new ArrayList<>();
        for (PodState pod : newestFirst) {
            for (int rank = 0; rank < pool.ports().size(); rank++) {
                var address = new Address(pod.ip(), pool.ports().get(rank));
                if (pod.activePorts().includes(address.port()) && claimed.add(address)) {
                    String name = pod.name() + RANK + rank;
                    endpoints.add(new EndpointSpec(
                            namespace,
                            name,
                            address,
                            pod.labels(),
                            pod.uid(),
                            EndpointSpec.WHOLE_PORT,
                            new EndpointSpec.PodPort(pod.name(), rank, pod.nodeIp())));
                }
            }
        }
        return endpoints;
    }

    private String whyJoined(EndpointSpec endpoint, PoolSpec pool) {
        PodState before = appliedPods.get(podName(endpoint));
        if (before == null
                || !before.uid().equals(endpoint.instance())
                || before.whyNotServing().isPresent()) {
            return "pod is Ready";
        }
        if (!before.activePorts().includes(endpoint.address().port())) {
            return "port is active";
        }
        return appliedPool != null && !appliedPool.ports().equals(pool.ports())
                ? "pool's ports changed"
                : "pod is Ready";
    }

    private String whyLeft(EndpointSpec endpoint, PoolSpec pool, Map<String, PodState> pods) {
        PodState pod = pods.get(podName(endpoint));
        if (pod == null) {
            // A watch reports a pod that stops matching its selector as deleted.
            return appliedPool != null && !appliedPool.selector().equals(pool.selector())
                    ? "pool's selector changed"
                    : "pod was deleted or relabelled";
        }
        if (!pod.uid().equals(endpoint.instance())) {
            return "pod was replaced";
        }
        return pod.whyNotServing().orElseGet(() -> whyLeftServingPod(endpoint, pool, pod));
    }

    private static String whyLeftServingPod(EndpointSpec endpoint, PoolSpec pool, PodState pod) {
        int port = endpoint.address().port();
        if (!pod.ip().equals(endpoint.address().ip())) {
            return "pod's IP address changed";
        }
        if (!endpoint.name().equals(pod.name() + RANK + pool.ports().indexOf(port))) {
            return "pool's ports changed";
        }
        return pod.activePorts().includes(port) ? "a newer pod has its address" : "port is not active";
    }

    private static String podName(EndpointSpec endpoint) {
        return endpoint.name().substring(0, endpoint.name().lastIndexOf(RANK));
    }
}
