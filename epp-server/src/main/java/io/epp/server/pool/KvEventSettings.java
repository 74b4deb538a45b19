package io.epp.server.pool;

import io.epp.kvevents.Subscription;
import io.epp.kvevents.zmq.KvEventSubscriber;
import io.epp.scheduling.config.ConfigLoader;
import java.util.Objects;
import java.util.regex.Matcher;
import org.jspecify.annotations.Nullable;

/**
 * What overrides a config's settings for KV events.
 *
 * @param isOn whether the shipped config that runs by default is the one with the precise index; a port implies it
 * @param port rank 0's event port; null to leave it to the config or the engines, as for {@code replayPort}
 * @param maxMessageBytes null for the default
 * @param bindAddress what a socket for every interface binds to instead
 */
public record KvEventSettings(
        boolean isOn,
        @Nullable Integer port,
        @Nullable Integer replayPort,
        @Nullable Integer maxMessageBytes,
        @Nullable String bindAddress) {
    /** With no port, there are no events. */
    public static KvEventSettings onPort(@Nullable Integer port, String bindAddress) {
        return new KvEventSettings(false, port, null, null, bindAddress);
    }

    /** The shipped config that runs if none is given. */
    String defaultConfig() {
        return wantsIndex() ? ConfigLoader.shippedText("precise.yaml") : ConfigLoader.defaultText();
    }

    boolean wantsIndex() {
        return isOn || port != null;
    }

    boolean isAnyGiven() {
        return wantsIndex() || replayPort != null || isMessageSizeGiven();
    }

    boolean isMessageSizeGiven() {
        return maxMessageBytes != null;
    }

    int wantedMessageBytes() {
        return Objects.requireNonNullElse(maxMessageBytes, KvEventSubscriber.DEFAULT_MAX_MESSAGE_BYTES);
    }

    /** The config's subscription with these settings applied. */
    Subscription over(Subscription configured) {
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
