package io.epp.scheduling.plugins.settings;

import io.epp.datastore.Endpoint;
import io.epp.scheduling.api.Default;
import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.plugins.support.Require;
import java.net.URI;
import java.time.Duration;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** The GPUs' utilization, from NVIDIA's DCGM exporter. The server polls it. */
public final class Dcgm {
    public static final String ATTRIBUTE = "GPUUtilization";
    private static final String SOURCE_NAME = "dcgm-data-source";

    public static final PluginType<Source> SOURCE =
            new PluginType<>(SOURCE_NAME, Source.class, (source, context) -> source);
    public static final PluginType<None> EXTRACTOR = new PluginType<>(
            "dcgm-extractor",
            None.class,
            (none, context) -> new Readings(
                    context.require(context.firstOf(SOURCE_NAME).orElse(SOURCE_NAME), Source.class),
                    context.keep("readings", ConcurrentHashMap::new)));

    record None() {}

    /** Where the exporter's page is. */
    public record Source(
            @Default("http") String scheme,
            @Default("9400") int port,
            @Default("/metrics") String path,
            @Default("1s") Duration interval,
            @Default("false") boolean useNodeAddress,
            @Default("true") boolean insecureSkipVerify)
            implements Plugin {
        public Source {
            if (!scheme.equals("http") && !scheme.equals("https")) {
                throw new IllegalArgumentException("scheme must be http or https, got " + scheme);
            }
            Require.between("port", port, 1, 65_535);
            Require.positive("interval", interval);
            path = URI.create(path.startsWith("/") ? path : "/" + path).toString();
        }
    }

    /** The latest utilization of each endpoint, from 0 to 1. One whose page cannot be read has none. Any thread may use it. */
    public record Readings(Source source, Map<Endpoint, Double> utilization) implements Plugin {}

    private Dcgm() {}
}
