package io.epp.sim.events;

import io.epp.datastore.Address;
import org.jspecify.annotations.Nullable;

/**
 * Where and how a pod publishes. Every port is rank 0's, and the other ranks follow it.
 *
 * @param connectIp the subscriber to connect to; null to bind on the pod's address
 * @param port 0 binds a run of free ports
 * @param replayPort likewise, and always bound; null for no replay
 * @param topic null for none when bound, and for {@code kv@ip:port@model} when connecting
 */
public record EventSettings(
        @Nullable String connectIp,
        int port,
        @Nullable Integer replayPort,
        @Nullable String topic,
        EventEncoding encoding) {

    public static EventSettings bind(int port) {
        return new EventSettings(null, port, null, null, EventEncoding.MAP);
    }

    public static EventSettings connect(Address subscriber) {
        return new EventSettings(subscriber.ip(), subscriber.port(), null, null, EventEncoding.MAP);
    }

    public EventSettings withReplay(@Nullable Integer firstPort) {
        return new EventSettings(connectIp, port, firstPort, topic, encoding);
    }

    public EventSettings withTopic(@Nullable String text) {
        return new EventSettings(connectIp, port, replayPort, text, encoding);
    }

    public EventSettings withEncoding(EventEncoding form) {
        return new EventSettings(connectIp, port, replayPort, topic, form);
    }
}
