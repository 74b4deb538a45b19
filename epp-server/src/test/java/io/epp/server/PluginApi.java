package io.epp.server;

import java.util.Set;

/** Says which types make up the plugin API. A type that is added here must be kept for good. */
final class PluginApi {
    private static final Set<String> DATASTORE_TYPES = Set.of(
            "Address",
            "Clock",
            "Datastore",
            "Endpoint",
            "EndpointSpec",
            "EngineMetrics",
            "Health",
            "PoolSnapshot",
            "Port",
            "ScrapeNote",
            "Signal",
            "SignalState",
            "Vitals");

    private PluginApi() {}

    /** Takes a binary class name. A nested type belongs to the API if its outer type does. */
    static boolean contains(String className) {
        return className.startsWith("io.epp.scheduling.api.")
                || DATASTORE_TYPES.contains(className.split("\\$")[0].replace("io.epp.datastore.", ""));
    }
}
