package io.epp.datastore.scrape;

import io.epp.datastore.Address;
import io.epp.datastore.Port;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Applies a configured metrics port to pods that serve on one port. The endpoints of any other pod would all read the
 * same page, and each take the pod's load for its own. Scrape loop only.
 */
final class MetricsPortOverride {
    private static final Logger LOG = LoggerFactory.getLogger(MetricsPortOverride.class);

    private final int metricsPort;
    private boolean warned;

    /** See {@link ScrapeSettings#port()}. */
    MetricsPortOverride(int metricsPort) {
        this.metricsPort = metricsPort;
    }

    void aim(Map<Port, PortPoller> pollers) {
        if (metricsPort == 0) {
            return;
        }
        Set<String> multiPortIps = multiPortIps(pollers.keySet());
        pollers.forEach((port, poller) -> {
            String ip = port.address().ip();
            poller.aimAt(multiPortIps.contains(ip) ? port.address() : new Address(ip, metricsPort));
        });
        if (!warned && !multiPortIps.isEmpty()) {
            warned = true;
            LOG.warn(
                    "the metrics port {} is not used for pods that serve on several ports, such as {}: their endpoints"
                            + " would share one page's totals, so each is scraped on its own port",
                    metricsPort,
                    multiPortIps.iterator().next());
        }
    }

    private static Set<String> multiPortIps(Set<Port> ports) {
        Map<String, Address> firstByIp = new HashMap<>();
        Set<String> ips = new HashSet<>();
        for (Port port : ports) {
            Address address = port.address();
            if (!address.equals(firstByIp.computeIfAbsent(address.ip(), ip -> address))) {
                ips.add(address.ip());
            }
        }
        return ips;
    }
}
