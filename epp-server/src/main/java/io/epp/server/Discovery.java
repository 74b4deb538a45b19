package io.epp.server;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.file.FileDiscovery;
import io.epp.datastore.kubernetes.PoolSource;
import io.epp.datastore.yaml.InvalidDocumentException;
import io.epp.scheduling.plugins.FileDiscoveryPlugin;
import io.epp.server.metrics.Metrics;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Chooses where the endpoints come from, and loads them. */
final class Discovery {
    private static final Logger LOG = LoggerFactory.getLogger(Discovery.class);

    private Discovery() {}

    /** A flag that lists endpoints wins over the config's file, and that over Kubernetes. */
    static PoolConnection start(
            ServerOptions options,
            @Nullable FileDiscoveryPlugin plugin,
            Datastore datastore,
            Metrics metrics,
            Clock clock)
            throws CommandException, InvalidDocumentException {
        ServerOptions.Endpoints flags = options.endpoints;
        if (flags.file != null && !flags.fixed.isEmpty()) {
            throw CommandException.usage("give --endpoints or --endpoints-file, not both");
        }
        boolean listed = flags.file != null || !flags.fixed.isEmpty();
        if (!listed && plugin == null) {
            PoolSource source = options.kubernetes.source(options.environment);
            if (source == null) {
                throw CommandException.usage(
                        "no endpoints: give --pool-name or --endpoint-selector on Kubernetes, or else "
                                + "--endpoints HOST:PORT,... or --endpoints-file FILE (or try \"epp demo\")");
            }
            return new ClusterConnection(options, source, datastore, metrics, clock);
        }
        warnOfClusterFlags(options.kubernetes);
        if (plugin != null && !listed) {
            return FileDiscovery.start(Path.of(plugin.path()), plugin.watchFile(), datastore)::close;
        }
        if (plugin != null) {
            LOG.warn("the config's file-discovery has no effect, because a flag names the endpoints");
        }
        if (flags.file != null) {
            return FileDiscovery.start(flags.file, true, datastore)::close;
        }
        datastore.replace(fixed(flags.fixed), "listed in --endpoints");
        return () -> {};
    }

    private static void warnOfClusterFlags(KubernetesOptions flags) {
        Map.of(
                        "--endpoint-selector",
                        flags.selector != null,
                        "--kubeconfig",
                        flags.kubeconfig != null,
                        "--ha-enable-leader-election",
                        flags.elect,
                        "--metrics-endpoint-auth",
                        Boolean.TRUE.equals(flags.metricsAuth))
                .forEach((flag, given) -> {
                    if (given) {
                        LOG.warn("{} has no effect, because the endpoints do not come from Kubernetes", flag);
                    }
                });
    }

    private static List<EndpointSpec> fixed(List<String> entries) throws CommandException {
        List<EndpointSpec> specs = new ArrayList<>();
        for (String entry : entries) {
            Address address = resolve(entry.strip());
            if (specs.stream().anyMatch(earlier -> earlier.address().equals(address))) {
                throw CommandException.usage("--endpoints lists " + address + " twice");
            }
            specs.add(new EndpointSpec(EndpointSpec.DEFAULT_NAMESPACE, address.toString(), address, Map.of()));
        }
        return specs;
    }

    /** A gateway needs an IP address, so a host name is looked up, once. */
    private static Address resolve(String entry) throws CommandException {
        try {
            if (entry.matches("[\\w.-]*[A-Za-z][\\w.-]*:\\d{1,5}")) {
                int colon = entry.indexOf(':');
                String ip = InetAddress.getByName(entry.substring(0, colon)).getHostAddress();
                return new Address(ip, Integer.parseInt(entry.substring(colon + 1)));
            }
            return Address.parse(entry);
        } catch (UnknownHostException e) {
            throw CommandException.usage("--endpoints: cannot resolve the host of " + entry);
        } catch (IllegalArgumentException e) {
            throw CommandException.usage("--endpoints: " + e.getMessage());
        }
    }
}
