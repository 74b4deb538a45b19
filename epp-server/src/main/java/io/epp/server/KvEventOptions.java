package io.epp.server;

import io.epp.kvevents.Subscription;
import io.epp.kvevents.zmq.KvEventSubscriber;
import io.epp.scheduling.config.ConfigLoader;
import java.util.Objects;
import java.util.regex.Matcher;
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
            description = "A larger message is dropped and counted. Default: 64MiB.")
    private long maxMessage = KvEventSubscriber.DEFAULT_MAX_MESSAGE_BYTES;

    void validate() throws CommandException {
        ServerOptions.requireRange("--kv-events-port", Objects.requireNonNullElse(port, 1), 1, 65_535);
        ServerOptions.requireRange("--kv-events-replay-port", Objects.requireNonNullElse(replayPort, 1), 1, 65_535);
        ServerOptions.requireRange("--max-kv-event-size", maxMessage, 1, 1 << 30);
    }

    /** The shipped config that runs if none is given. */
    String defaultConfig() {
        return wantsIndex() ? ConfigLoader.shippedText("precise.yaml") : ConfigLoader.defaultText();
    }

    boolean wantsIndex() {
        return isOn || port != null;
    }

    boolean isAnyGiven() {
        return wantsIndex() || replayPort != null || maxMessage != KvEventSubscriber.DEFAULT_MAX_MESSAGE_BYTES;
    }

    int maxMessageBytes() {
        return (int) maxMessage;
    }

    /** The config's, where no flag says otherwise. A socket for every interface keeps to {@code --bind-address}. */
    Subscription over(Subscription configured, @Nullable String bindAddress) {
        String bind = configured.bindEndpoint();
        if (bind != null && bindAddress != null) {
            String host = bindAddress.contains(":") ? "[" + bindAddress + "]" : bindAddress;
            bind = bind.replaceFirst("//(\\*|0\\.0\\.0\\.0|\\[::]):", Matcher.quoteReplacement("//" + host + ":"));
        }
        return new Subscription(
                Objects.requireNonNullElse(port, configured.dialPort()),
                Objects.requireNonNullElse(replayPort, configured.replayPort()),
                bind,
                configured.topicFilter(),
                port == null && configured.findsDialPort(),
                replayPort == null && configured.findsReplayPort());
    }
}
