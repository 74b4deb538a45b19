package io.epp.server.cli;

import io.epp.server.checks.Watchdog;
import io.epp.server.cli.support.Converters;
import io.epp.server.cli.support.Flags;
import io.epp.server.recording.TraceSettings;
import io.epp.server.support.SetupException;
import java.nio.file.Path;
import java.util.Map;
import java.util.Objects;
import java.util.function.Consumer;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags about checks, debug routes, spans and the recorded trace. */
final class InsightOptions {
    private static final long USUAL_TRACE_BYTES = 100L << 20;
    private static final int MIN_KEY_CHARS = 16;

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

    @Option(
            names = "--usage-log",
            arity = "0..1",
            paramLabel = "BOOL",
            description = "Log each finished request's tenant, model, tokens and times. Default: false.")
    boolean logsUsage;

    @Option(
            names = "--record-trace",
            paramLabel = "FILE",
            description = "Write the traffic, without its text, as a trace for epp replay.")
    private @Nullable Path traceFile;

    @Option(
            names = "--record-trace-max-size",
            paramLabel = "SIZE",
            converter = Converters.Bytes.class,
            description = "At this size, recording stops. Default: 100MiB.")
    private @Nullable Long traceBytes;

    /** Null unless a trace is to be recorded. */
    @Nullable
    TraceSettings recording(Map<String, String> environment) throws SetupException {
        if (traceFile == null) {
            if (traceBytes != null) {
                throw SetupException.usage("--record-trace-max-size needs --record-trace");
            }
            return null;
        }
        long maxBytes = Objects.requireNonNullElse(traceBytes, USUAL_TRACE_BYTES);
        Flags.requireRange("--record-trace-max-size", maxBytes, 1, Long.MAX_VALUE);
        String key = environment.getOrDefault("EPP_TRACE_KEY", "").strip();
        if (!key.isEmpty() && key.length() < MIN_KEY_CHARS) {
            throw SetupException.usage("$EPP_TRACE_KEY must have at least " + MIN_KEY_CHARS + " characters");
        }
        return new TraceSettings(traceFile, maxBytes, key);
    }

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
