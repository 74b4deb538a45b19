package io.epp.server.cli;

import io.epp.server.cli.support.Converters;
import io.epp.server.cli.support.Flags;
import io.epp.server.memory.MemoryShares;
import io.epp.server.request.BodyLimits;
import io.epp.server.support.SetupException;
import java.time.Duration;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The limits on request bodies, which the picker and the sidecar share. */
final class BodyOptions {
    @Option(
            names = "--max-body-size",
            paramLabel = "SIZE",
            converter = Converters.Bytes.class,
            description = "A larger request gets 413. Default: 64MiB, or what memory allows.")
    @Nullable
    Long largest;

    @Option(
            names = "--max-held-bodies-size",
            paramLabel = "SIZE",
            converter = Converters.Bytes.class,
            description = "For all bodies at once; past it, 503. Default: 30%% of the heap.")
    @Nullable
    Long held;

    @Option(
            names = "--upload-timeout",
            paramLabel = "DURATION",
            description = "A body that stalls for this long gets 408. Default: 10s.")
    Duration uploadTimeout = BodyLimits.Settings.DEFAULTS.uploadTimeout();

    /** @param index what the prefix indexes are asked to have; null for the default */
    BodyLimits.Settings settings(@Nullable Long index) throws SetupException {
        Flags.requireRange("--max-body-size", Objects.requireNonNullElse(largest, 1L), 1, 1 << 30);
        Flags.requireRange("--max-held-bodies-size", Objects.requireNonNullElse(held, 1L), 1, Long.MAX_VALUE);
        Flags.requireRange("--upload-timeout, in ms,", uploadTimeout.toMillis(), 1, Integer.MAX_VALUE);
        return new BodyLimits.Settings(MemoryShares.of(new MemoryShares.Asked(largest, held, index)), uploadTimeout);
    }
}
