package io.epp.server.request;

import io.epp.scheduling.Named;
import io.epp.scheduling.api.Latency;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.api.RequestObserver;
import io.epp.scheduling.plugins.latency.SpeedProducer;
import java.util.ArrayList;
import java.util.List;

/** Finds the configured features that need a whole response, for a gateway that does not show one. */
final class BlindSpots {
    private BlindSpots() {}

    /** Says what that request loses. The sentences come from a set that only the config can add to. */
    static List<String> of(PoolServices pool, Request request, boolean isRewritten) {
        List<String> lost = new ArrayList<>(0);
        if (isRewritten) {
            lost.add("the answer to a rewritten request names the target model instead of the client's");
        }
        if (pool.usage().tellsGateway()) {
            lost.add("request-attribute-reporter reports nothing to the gateway");
        }
        if (pool.usage().isLogged() || pool.recorder() != null) {
            lost.add("usage records and recorded traces hold estimates instead of the engine's token counts");
        }
        if (Latency.targetsOf(request).hasAny()) {
            lost.add("latency targets do not steer routing, because the time between tokens is not seen");
        }
        for (Named<RequestObserver> observer : pool.scheduler().policy().ofKind(RequestObserver.class)) {
            // Every default config has this one, and it matters only to requests with targets.
            if (!(observer.plugin() instanceof SpeedProducer)) {
                lost.add("the plugin " + observer.name() + " does not get the engine's token counts");
            }
        }
        return lost;
    }
}
