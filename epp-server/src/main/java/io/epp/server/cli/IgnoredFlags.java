package io.epp.server.cli;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** The Go pickers' flags and variables that change nothing here. They are accepted, hidden from help, and named once. */
final class IgnoredFlags {
    /** With the value that asks for what epp does anyway, which needs no notice. */
    private record Flag(
            String name, Class<?> type, @Nullable Object asEppDoes, String why) {}

    private static final String JSON_LOGS = "logs are always JSON, with stack traces only for faults";
    private static final List<Flag> FLAGS = List.of(
            new Flag("--enable-pprof", Boolean.class, false, "pprof is Go's; use Java Flight Recorder"),
            new Flag("--health-checking", Boolean.class, true, "both gRPC ports always answer health checks"),
            new Flag("--enable-cert-reload", Boolean.class, true, "certificates are always reloaded"),
            new Flag("--enable-grpc-stream-metrics", Boolean.class, true, "stream metrics are always exported"),
            new Flag("--allow-experimental-plugins", Boolean.class, true, "no plugin is held back"),
            new Flag("--refresh-prometheus-metrics-interval", String.class, null, "pool gauges are read when scraped"),
            new Flag("--grpc-max-recv-msg-size", String.class, null, "--max-body-size is the limit"),
            new Flag("--grpc-max-send-msg-size", String.class, null, "--max-body-size is the limit"),
            new Flag("--zap-devel", Boolean.class, false, JSON_LOGS),
            new Flag("--zap-encoder", String.class, "json", JSON_LOGS),
            new Flag("--zap-stacktrace-level", String.class, null, JSON_LOGS),
            new Flag("--zap-time-encoding", String.class, null, "times are always RFC 3339"));

    private IgnoredFlags() {}

    static void addFlagsTo(CommandSpec command) {
        for (Flag flag : FLAGS) {
            command.addOption(OptionSpec.builder(flag.name())
                    .type(flag.type())
                    .arity("1")
                    .hidden(true)
                    .build());
        }
    }

    /** Call after parsing. */
    static List<String> notices(CommandSpec command) {
        List<String> notices = new ArrayList<>();
        for (Flag flag : FLAGS) {
            Object given = command.findOption(flag.name()).getValue();
            if (given != null && !given.equals(flag.asEppDoes())) {
                notices.add(flag.name() + "=" + given + " has no effect: " + flag.why());
            }
        }
        return notices;
    }
}
