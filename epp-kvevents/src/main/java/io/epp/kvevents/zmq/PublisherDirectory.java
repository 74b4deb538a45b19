package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.PoolSnapshot;
import io.epp.kvevents.Subscription;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The publisher of every endpoint in one state of the pool, and the names by which a publisher may call itself. */
final class PublisherDirectory {
    static final PublisherDirectory EMPTY = new PublisherDirectory();

    private final List<Publisher> publishers = new ArrayList<>();
    private final Map<String, HostLayout> layouts = new HashMap<>();
    /** By IP address, pod name and endpoint name. */
    private final Map<String, List<Publisher>> byName = new HashMap<>();

    private PublisherDirectory() {}

    PublisherDirectory next(PoolSnapshot pool, Subscription subscription, Map<Endpoint, AdvertisedPorts> advertised) {
        Map<String, List<Endpoint>> hosts = new LinkedHashMap<>();
        for (Endpoint endpoint : pool.endpoints()) {
            hosts.computeIfAbsent(endpoint.address().ip(), ip -> new ArrayList<>())
                    .add(endpoint);
        }
        var next = new PublisherDirectory();
        hosts.forEach((ip, host) -> {
            HostLayout layout = layouts.getOrDefault(ip, HostLayout.UNSEEN).with(host);
            next.layouts.put(ip, layout);
            layout.publishers(host, subscription, advertised).forEach(next::add);
        });
        return next;
    }

    List<Publisher> publishers() {
        return publishers;
    }

    /** Whether the rank is surely one, and not only the distance between two unrelated ports. */
    boolean isDataParallel(Publisher publisher) {
        return publisher.isRankKnown()
                ? publisher.isRank(publisher.rank())
                : publisher.rank() < named(publisher.endpoint().address().ip()).size();
    }

    /**
     * The publisher that a batch came from; null if that is not certain.
     *
     * @param name an IP address or a name, with or without a serving port
     */
    @Nullable
    Publisher attribute(String name, @Nullable Integer batchRank) {
        List<Publisher> host = named(name);
        List<Publisher> atPort = host;
        int colon = name.lastIndexOf(':');
        if (host.isEmpty() && colon > 0) {
            host = named(name.substring(0, colon));
            String port = name.substring(colon + 1);
            atPort = host.stream()
                    .filter(publisher -> port.equals(
                            Integer.toString(publisher.endpoint().address().port())))
                    .toList();
        }
        // A pod runs one engine launch, whatever port its topic names. Outside a pod, that port may belong to another
        // launch.
        if (atPort.isEmpty() && (host.isEmpty() || host.get(0).endpoint().spec().pod() == null)) {
            return null;
        }
        if (batchRank == null) {
            return only(atPort.isEmpty() ? host : atPort);
        }
        Publisher named = only(atPort);
        boolean unnumbered = named != null && !named.isRankKnown();
        if (unnumbered && batchRank == 0) {
            return named;
        }
        // All ranks of a launch share one topic, so the port that it names may be a sibling's.
        for (List<Publisher> candidates : List.of(atPort, host)) {
            Publisher match = only(candidates.stream()
                    .filter(publisher -> publisher.isRank(batchRank))
                    .toList());
            if (match != null) {
                return match;
            }
        }
        return unnumbered && host.size() == 1 ? named : null;
    }

    private void add(Publisher publisher) {
        publishers.add(publisher);
        EndpointSpec spec = publisher.endpoint().spec();
        String ip = spec.address().ip();
        EndpointSpec.PodPort pod = spec.pod();
        String name = pod != null ? pod.name() : spec.name();
        if (pod == null && spec.engineRank() != EndpointSpec.WHOLE_PORT) {
            name = name.substring(0, name.lastIndexOf(EndpointSpec.ENGINE_INFIX));
        }
        byName.computeIfAbsent(ip, unused -> new ArrayList<>()).add(publisher);
        // An endpoint without a name is called by its address, which has to be read as host and port.
        if (!name.equals(ip) && !name.equals(spec.address().toString())) {
            byName.computeIfAbsent(name, unused -> new ArrayList<>()).add(publisher);
        }
    }

    private List<Publisher> named(String name) {
        List<Publisher> found = byName.get(name);
        boolean mayBeIpv6 = name.indexOf(':') != name.lastIndexOf(':');
        if (found == null && mayBeIpv6) {
            try {
                found = byName.get(Address.canonicalIp(name));
            } catch (IllegalArgumentException notAnAddress) {
                return List.of();
            }
        }
        return found == null ? List.of() : found;
    }

    private static @Nullable Publisher only(List<Publisher> publishers) {
        return publishers.size() == 1 ? publishers.get(0) : null;
    }
}
