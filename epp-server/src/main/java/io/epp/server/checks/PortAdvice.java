package io.epp.server.checks;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.kvevents.zmq.AdvertisedPorts;
import io.epp.server.kvevents.EventSources;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Compares where the picker looks for KV events with where the engines say that they publish. */
final class PortAdvice {
    private final @Nullable EventSources engines;
    private final List<Endpoint> pool;

    PortAdvice(@Nullable EventSources engines, List<Endpoint> pool) {
        this.engines = engines;
        this.pool = pool;
    }

    /** Whether the engine has not yet said where it publishes. */
    boolean isAwaited(Endpoint endpoint) {
        return engines != null && !engines.hasAsked(endpoint);
    }

    /** Reports an engine that publishes KV events although the config has no precise index to read them. */
    Stream<Finding> unheard(Endpoint endpoint) {
        if (isAwaited(endpoint)) {
            return Stream.of(
                    Finding.of(Check.KV_EVENTS, Finding.Status.PENDING, endpoint, "not asked for its ports yet", ""));
        }
        AdvertisedPorts ports = of(endpoint);
        if (ports == null || ports.eventPort() == 0) {
            return Stream.of();
        }
        return Stream.of(Finding.of(
                Check.KV_EVENTS,
                Finding.Status.WARN,
                endpoint,
                "it publishes KV events on port " + ports.eventPort() + ", and the picker does not listen",
                ports.mayBeBoundAt(endpoint.address())
                        ? "pass --kv-events, or add a precise-prefix-cache-producer to the config"
                        : toListen(ports)));
    }

    /** Whether another rank advertises the dialled port. A port that only differs from its own may be forwarded. */
    boolean isAnothers(Endpoint endpoint, @Nullable Address dialled) {
        AdvertisedPorts own = of(endpoint);
        return dialled != null
                && own != null
                && own.isWildcard()
                && own.eventPort() != dialled.port()
                && pool.stream().anyMatch(other -> publishesAt(other, dialled));
    }

    /** What to do about a rank whose events do not arrive. */
    String fix(Endpoint endpoint, @Nullable Address dialled) {
        AdvertisedPorts ports = of(endpoint);
        if (ports == null) {
            return "check the engine's --kv-events-config against --kv-events-port";
        }
        if (ports.eventPort() == 0) {
            return "the engine does not publish over TCP; give its --kv-events-config an endpoint such as tcp://*:5557";
        }
        if (!ports.mayBeBoundAt(endpoint.address())) {
            return toListen(ports);
        }
        String cure = dialled != null && dialled.port() == ports.eventPort()
                ? "check any network policy"
                : "pass --kv-events in place of --kv-events-port or socketPort, so that the ports are found";
        return "the engine publishes on port " + ports.eventPort() + "; " + cure
                + (ports.isWildcard() ? "" : ". If it does not bind that port, " + toListen(ports));
    }

    private static String toListen(AdvertisedPorts ports) {
        return "the engine connects to " + ports.host() + ":" + ports.eventPort()
                + "; have the picker listen there with kvEventsConfig.zmqEndpoint, or give the engine an endpoint with *";
    }

    private boolean publishesAt(Endpoint endpoint, Address address) {
        AdvertisedPorts ports = endpoint.address().ip().equals(address.ip()) ? of(endpoint) : null;
        return ports != null && ports.eventPort() == address.port();
    }

    private @Nullable AdvertisedPorts of(Endpoint endpoint) {
        return engines == null ? null : engines.of(endpoint);
    }
}
