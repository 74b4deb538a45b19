package io.epp.server.cli;

import io.epp.server.checks.Watchdog;
import java.util.Map;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags about checks, debug routes and spans. */
final class InsightOptions {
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

    /** Gives the environment if spans have somewhere to go, and else null. */
    @Nullable
    Map<String, String> tracing(Map<String, String> environment, Consumer<String> notices) {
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
                notices.accept(
                        "tracing has no effect: spans are sent only by the otlp exporter, and only to $OTEL_EXPORTER_OTLP_ENDPOINT");
            }
            return null;
        }
        return environment;
    }
}
