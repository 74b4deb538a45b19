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

/** The source of every endpoint in one state of the pool, and the names by which a publisher may call itself. */
final class PublisherDirectory {
    static final PublisherDirectory EMPTY = new PublisherDirectory();

    private final List<Publisher> sources = new ArrayList<>();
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
            layout.sources(host, subscription, advertised).forEach(next::add);
        });
        return next;
    }

    List<Publisher> sources() {
        return sources;
    }

    /** Whether the rank is surely one, and not only the distance between two unrelated ports. */
    boolean isDataParallel(Publisher source) {
        return source.isRankKnown()
                ? source.isRank(source.rank())
                : source.rank() < named(source.endpoint().address().ip()).size();
    }

    /**
     * Whose a batch is; null if that is not certain.
     *
     * @param publisher an IP address or a name, with or without a serving port
     */
    @Nullable
    Publisher attribute(String publisher, @Nullable Integer batchRank) {
        List<Publisher> host = named(publisher);
        List<Publisher> atPort = host;
        int colon = publisher.lastIndexOf(':');
        if (host.isEmpty() && colon > 0) {
            host = named(publisher.substring(0, colon));
            String port = publisher.substring(colon + 1);
            atPort = host.stream()
                    .filter(source -> port.equals(
                            Integer.toString(source.endpoint().address().port())))
                    .toList();
        }
        // A pod is one launch, whatever port its topic names. On another host that port may be a stranger's.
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
                    .filter(source -> source.isRank(batchRank))
                    .toList());
            if (match != null) {
                return match;
            }
        }
        return unnumbered && host.size() == 1 ? named : null;
    }

    private void add(Publisher source) {
        sources.add(source);
        EndpointSpec spec = source.endpoint().spec();
        String ip = spec.address().ip();
        EndpointSpec.PodPort pod = spec.pod();
        String name = pod != null ? pod.name() : spec.name();
        if (pod == null && spec.engineRank() != EndpointSpec.WHOLE_PORT) {
            name = name.substring(0, name.lastIndexOf(EndpointSpec.ENGINE_INFIX));
        }
        byName.computeIfAbsent(ip, unused -> new ArrayList<>()).add(source);
        // An endpoint without a name is called by its address, which has to be read as host and port.
        if (!name.equals(ip) && !name.equals(spec.address().toString())) {
            byName.computeIfAbsent(name, unused -> new ArrayList<>()).add(source);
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

    private static @Nullable Publisher only(List<Publisher> sources) {
        return sources.size() == 1 ? sources.get(0) : null;
    }
}
