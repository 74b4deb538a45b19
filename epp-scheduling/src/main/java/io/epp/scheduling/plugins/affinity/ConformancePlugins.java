package io.epp.scheduling.plugins.affinity;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Cycle;
import io.epp.scheduling.api.Filter;
import io.epp.scheduling.api.HeaderWriter;
import io.epp.scheduling.api.PluginType;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The two plugins with which the Gateway API's conformance suite steers and watches a picker. */
public final class ConformancePlugins {
    public static final List<PluginType<?>> TYPES = List.of(
            PluginType.withoutParameters("header-based-testing-filter", () -> (Filter) ConformancePlugins::listed),
            PluginType.withoutParameters("destination-endpoint-served-verifier", () -> new HeaderWriter() {
                @Override
                public void onResponse(
                        Cycle cycle, Endpoint serving, @Nullable String reported, Map<String, String> headers) {
                    headers.put(
                            "x-conformance-test-served-endpoint",
                            Objects.requireNonNullElse(reported, "fail: the gateway named no served endpoint"));
                }
            }));

    private ConformancePlugins() {}

    private static List<Endpoint> listed(Cycle cycle, List<Endpoint> candidates) {
        return Stream.of(cycle.request().header("test-epp-endpoint-selection").split(",", -1))
                .map(String::strip)
                .distinct()
                .flatMap(entry -> candidates.stream()
                        .filter(endpoint -> entry.equals(endpoint.address().toString())
                                || entry.equals(endpoint.address().ip())
                                || entry.equals("[" + endpoint.address().ip() + "]")))
                .distinct()
                .toList();
    }
}
