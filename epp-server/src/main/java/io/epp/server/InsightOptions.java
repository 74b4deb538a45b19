package io.epp.server;

import io.epp.server.checks.Watchdog;
import io.epp.server.insight.Tracing;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import picocli.CommandLine.Option;

/** The flags about checks, debug routes and spans. */
final class InsightOptions {
    private static final Logger LOG = LoggerFactory.getLogger(InsightOptions.class);

    @Option(
            names = "--preflight",
            paramLabel = "MODE",
            description = "What failing checks do: warn (default), strict (not ready until they pass) or off.")
    Watchdog.Mode preflight = Watchdog.Mode.WARN;

    @Option(
            names = "--open-debug-routes",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "Without token auth, serve the status page to other hosts too. Default: false.")
    boolean openRoutes;

    @Option(
            names = "--tracing",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "Send spans, if $OTEL_EXPORTER_OTLP_ENDPOINT is set. Default: true.")
    @Nullable
    Boolean tracing;

    /** Null unless spans have somewhere to go. */
    @Nullable
    Tracing startTracing(Map<String, String> environment) throws CommandException {
        boolean hasEndpoint = Stream.of("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
                .anyMatch(name -> !environment.getOrDefault(name, "").isBlank());
        String exporter = environment.getOrDefault("OTEL_TRACES_EXPORTER", "").strip();
        if (Boolean.FALSE.equals(tracing)
                || exporter.equals("none")
                || "true".equalsIgnoreCase(environment.get("OTEL_SDK_DISABLED"))) {
            return null;
        }
        if (!hasEndpoint || !exporter.matches("|otlp")) {
            if (tracing != null || !exporter.isEmpty()) {
                LOG.warn(
                        "tracing has no effect: spans are sent only by the otlp exporter, and only to $OTEL_EXPORTER_OTLP_ENDPOINT");
            }
            return null;
        }
        try {
            return new Tracing(environment);
        } catch (IllegalArgumentException e) {
            throw CommandException.usage("in the OTEL_ variables: " + e.getMessage());
        }
    }
}
