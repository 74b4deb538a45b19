package io.epp.server.cli.sim;

import io.epp.datastore.Address;
import io.epp.datastore.EndpointSpec;
import io.epp.server.support.Closer;
import io.epp.sim.engine.EngineStats;
import io.epp.sim.events.EventSettings;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The demo's two pods of two ranks. */
final class DemoPool implements AutoCloseable {
    static final String LOOPBACK = "127.0.0.1";

    /** Fewer, larger events leave a small machine's CPU to the picker, whose time would count as the engines'. */
    private static final int STREAM_INTERVAL = 32;

    /** The ranks that answer, with their names. */
    final Map<Address, String> decoders = new LinkedHashMap<>();

    final List<EndpointSpec> endpoints = new ArrayList<>();

    /** Null without KV events. */
    final @Nullable Integer eventPort;

    private final Closer closer = new Closer();
    private final SimulatedPod first;

    DemoPool(double speed, boolean disaggregated, boolean kvEvents) throws IOException {
        var settings = PodSettings.builder()
                .ranks(2)
                .speed(speed)
                .streamInterval(STREAM_INTERVAL)
                .events(kvEvents ? EventSettings.bind(0) : null);
        first = closer.own(SimulatedPod.start(settings.seed(1).build()));
        SimulatedPod second = closer.own(SimulatedPod.start(settings.seed(2).build()));
        add("pod-a", first, disaggregated ? "prefill" : null, kvEvents);
        add("pod-b", second, disaggregated ? "decode" : null, kvEvents);
        eventPort = kvEvents ? Integer.valueOf(first.events().port()) : null;
    }

    private void add(String name, SimulatedPod pod, @Nullable String role, boolean kvEvents) {
        Map<String, String> labels = new HashMap<>();
        if (role != null) {
            labels.put(EndpointSpec.ROLE_LABEL, role);
        }
        if (kvEvents) {
            labels.put("kv-events-port", Integer.toString(pod.events().port()));
        }
        for (int rank = 0; rank < pod.addresses().size(); rank++) {
            Address address = pod.addresses().get(rank);
            endpoints.add(new EndpointSpec(EndpointSpec.DEFAULT_NAMESPACE, name + "-" + rank, address, labels));
            if (!"prefill".equals(role)) {
                decoders.put(address, name + " rank " + rank);
            }
        }
    }

    /** How many requests each of the first pod's ranks has finished. */
    long[] finishedOnFirstPod() {
        return first.stats().stream().mapToLong(EngineStats::finished).toArray();
    }

    @Override
    public void close() {
        closer.close();
    }
}
