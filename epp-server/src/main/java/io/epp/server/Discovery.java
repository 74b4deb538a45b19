package io.epp.server;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.file.FileDiscovery;
import io.epp.datastore.yaml.InvalidDocumentException;
import io.epp.scheduling.plugins.FileDiscoveryPlugin;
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

    static AutoCloseable start(ServerOptions.Endpoints flags, @Nullable FileDiscoveryPlugin plugin, Datastore datastore)
            throws CommandException, InvalidDocumentException {
        if (flags.file != null && !flags.fixed.isEmpty()) {
            throw CommandException.usage("give --endpoints or --endpoints-file, not both");
        }
        if (flags.file == null && flags.fixed.isEmpty()) {
            if (plugin == null) {
                throw CommandException.usage(
                        "no endpoints: give --endpoints HOST:PORT,... or --endpoints-file FILE, or "
                                + "name a file-discovery plugin in dataLayer.discovery (or try \"epp demo\")");
            }
            return FileDiscovery.start(Path.of(plugin.path()), plugin.watchFile(), datastore);
        }
        if (plugin != null) {
            LOG.warn("the config's file-discovery has no effect, because a flag names the endpoints");
        }
        if (flags.file != null) {
            return FileDiscovery.start(flags.file, true, datastore);
        }
        datastore.replace(fixed(flags.fixed), "listed in --endpoints");
        return () -> {};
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
