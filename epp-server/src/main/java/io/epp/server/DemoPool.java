package io.epp.server;

import io.epp.datastore.Address;
import io.epp.sim.engine.EngineStats;
import io.epp.sim.events.EventSettings;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The demo's two pods of two ranks, and the flags that put a picker in front of them. */
final class DemoPool implements AutoCloseable {
    static final String LOOPBACK = "127.0.0.1";

    /** Fewer, larger events leave a small machine's CPU to the picker, whose time would count as the engines'. */
    private static final int STREAM_INTERVAL = 32;

    /** The ranks that answer, with their names. */
    final Map<Address, String> decoders = new LinkedHashMap<>();

    final List<String> pickerFlags = new ArrayList<>();

    private final Parts parts = new Parts();
    private final SimulatedPod first;

    DemoPool(double speed, boolean disaggregated, boolean kvEvents) throws IOException {
        var settings = PodSettings.builder()
                .ranks(2)
                .speed(speed)
                .streamInterval(STREAM_INTERVAL)
                .events(kvEvents ? EventSettings.bind(0) : null);
        first = parts.own(SimulatedPod.start(settings.seed(1).build()));
        SimulatedPod second = parts.own(SimulatedPod.start(settings.seed(2).build()));
        String entries = entriesOf("pod-a", first, disaggregated ? "prefill" : null, kvEvents)
                + entriesOf("pod-b", second, disaggregated ? "decode" : null, kvEvents);
        Path file = Files.writeString(Files.createTempFile("epp-demo", ".yaml"), "endpoints:\n" + entries);
        parts.<AutoCloseable>own(() -> Files.delete(file));
        pickerFlags.add("--endpoints-file=" + file);
        if (kvEvents) {
            pickerFlags.add("--kv-events-port=" + first.events().port());
        }
    }

    private String entriesOf(String name, SimulatedPod pod, @Nullable String role, boolean kvEvents) {
        List<String> labels = new ArrayList<>();
        if (role != null) {
            labels.add("llm-d.ai/role: " + role);
        }
        if (kvEvents) {
            labels.add("kv-events-port: '" + pod.events().port() + "'");
        }
        var entries = new StringBuilder();
        for (int rank = 0; rank < pod.addresses().size(); rank++) {
            Address address = pod.addresses().get(rank);
            entries.append("  - {name: " + name + "-" + rank + ", address: " + address.ip() + ", port: "
                    + address.port() + ", labels: {" + String.join(", ", labels) + "}}\n");
            if (!"prefill".equals(role)) {
                decoders.put(address, name + " rank " + rank);
            }
        }
        return entries.toString();
    }

    /** How many requests each of the first pod's ranks has finished. */
    long[] finishedOnFirstPod() {
        return first.stats().stream().mapToLong(EngineStats::finished).toArray();
    }

    @Override
    public void close() {
        parts.close();
    }
}
