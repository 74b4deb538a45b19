package io.epp.server.cli;

import io.epp.server.cli.support.Converters;
import io.epp.server.cli.support.Flags;
import io.epp.server.pool.KvEventSettings;
import io.epp.server.support.SetupException;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags about KV events. */
final class KvEventOptions {
    @Option(
            names = "--kv-events",
            description =
                    "Gives the default policy the precise index, on the ports that each engine advertises, or else 5557.")
    private boolean isOn;

    @Option(
            names = "--kv-events-port",
            paramLabel = "PORT",
            description = "Rank 0's ZeroMQ port on every engine. Gives the default policy the precise index.")
    private @Nullable Integer port;

    @Option(
            names = "--kv-events-replay-port",
            paramLabel = "PORT",
            description =
                    "Rank 0's replay port, from which missed events are fetched. Default: the one that the engine advertises.")
    private @Nullable Integer replayPort;

    @Option(
            names = "--max-kv-event-size",
            paramLabel = "SIZE",
            converter = Converters.Bytes.class,
            description = "A larger message is dropped and counted. Default: 64MiB, or less if the heap is small.")
    private @Nullable Long maxMessage;

    void validate() throws SetupException {
        Flags.requireRange("--kv-events-port", Objects.requireNonNullElse(port, 1), 1, 65_535);
        Flags.requireRange("--kv-events-replay-port", Objects.requireNonNullElse(replayPort, 1), 1, 65_535);
        Flags.requireRange("--max-kv-event-size", Objects.requireNonNullElse(maxMessage, 1L), 1, 1 << 30);
    }

    KvEventSettings settings(@Nullable String bindAddress) {
        return new KvEventSettings(
                isOn,
                port,
                replayPort,
                maxMessage == null ? null : Integer.valueOf(maxMessage.intValue()),
                bindAddress);
    }
}
