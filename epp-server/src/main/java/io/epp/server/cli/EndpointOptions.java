package io.epp.server.cli;

import io.epp.datastore.Address;
import io.epp.datastore.EndpointSpec;
import io.epp.server.pool.ClusterSettings;
import io.epp.server.pool.DiscoverySettings;
import io.epp.server.support.SetupException;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that list endpoints without Kubernetes. */
final class EndpointOptions {
    @Option(
            names = "--endpoints",
            split = ",",
            paramLabel = "HOST:PORT",
            description = "A fixed pool, one entry for each rank.")
    List<String> fixed = new ArrayList<>();

    @Option(
            names = "--endpoints-file",
            paramLabel = "FILE",
            description = "A YAML or JSON file of endpoints, which is watched.")
    @Nullable
    Path file;

    DiscoverySettings settings(ClusterSettings cluster) throws SetupException {
        if (file != null && !fixed.isEmpty()) {
            throw SetupException.usage("give --endpoints or --endpoints-file, not both");
        }
        return new DiscoverySettings(specsOf(fixed), file, cluster);
    }

    private static List<EndpointSpec> specsOf(List<String> entries) throws SetupException {
        List<EndpointSpec> specs = new ArrayList<>();
        for (String entry : entries) {
            Address address = resolve(entry.strip());
            if (specs.stream().anyMatch(earlier -> earlier.address().equals(address))) {
                throw SetupException.usage("--endpoints lists " + address + " twice");
            }
            specs.add(new EndpointSpec(EndpointSpec.DEFAULT_NAMESPACE, address.toString(), address, Map.of()));
        }
        return specs;
    }

    /** A gateway needs an IP address, so a host name is looked up, once. */
    private static Address resolve(String entry) throws SetupException {
        try {
            if (entry.matches("[\\w.-]*[A-Za-z][\\w.-]*:\\d{1,5}")) {
                int colon = entry.indexOf(':');
                String ip = InetAddress.getByName(entry.substring(0, colon)).getHostAddress();
                return new Address(ip, Integer.parseInt(entry.substring(colon + 1)));
            }
            return Address.parse(entry);
        } catch (UnknownHostException e) {
            throw SetupException.usage("--endpoints: cannot resolve the host of " + entry);
        } catch (IllegalArgumentException e) {
            throw SetupException.usage("--endpoints: " + e.getMessage());
        }
    }
}
