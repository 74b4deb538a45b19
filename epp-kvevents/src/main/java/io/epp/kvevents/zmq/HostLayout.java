package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.kvevents.Subscription;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * How the endpoints on one IP address map to its event ports. It is kept while the host is in the pool, so that one
 * endpoint's leaving renumbers no other.
 *
 * @param firstPort the serving port that goes with rank 0, for endpoints that are not pods
 * @param separateEngines whether two ports have shown the same rank, as engines that were started apart do
 */
record HostLayout(int firstPort, boolean separateEngines) {
    private static final Pattern PORT_NUMBER = Pattern.compile("[1-9]\\d{0,4}");

    static final HostLayout UNSEEN = new HostLayout(Integer.MAX_VALUE, false);

    /** On an endpoint, the event port of its rank 0, in place of the pool's. */
    static final String PORT_LABEL = "kv-events-port";

    private static final int MAX_PORT = 65535;

    HostLayout with(List<Endpoint> host) {
        int first = firstPort;
        boolean separate = separateEngines;
        Set<Integer> shown = new HashSet<>();
        for (Endpoint endpoint : host) {
            first = Math.min(first, endpoint.address().port());
            if (portLabel(endpoint).isEmpty()) {
                for (int rank : endpoint.globalRanks()) {
                    separate |= !shown.add(rank);
                }
            }
        }
        return new HostLayout(first, separate);
    }

    List<Publisher> publishers(
            List<Endpoint> host, Subscription subscription, Map<Endpoint, AdvertisedPorts> advertised) {
        // Until all have been scraped, a rank that a page gave may be another's by its place.
        List<Publisher> publishers = claim(host, subscription, advertised);
        boolean clash = publishers.stream().anyMatch(publisher -> publisher.problem() != null);
        return clash
                        && host.stream()
                                .anyMatch(endpoint -> endpoint.globalRanks().isEmpty())
                ? new HostLayout(firstPort, true).claim(host, subscription, advertised)
                : publishers;
    }

    private List<Publisher> claim(
            List<Endpoint> host, Subscription subscription, Map<Endpoint, AdvertisedPorts> advertised) {
        Set<Address> claimed = new HashSet<>();
        List<Publisher> publishers = new ArrayList<>();
        for (Endpoint endpoint : host) {
            Publisher publisher = publisherOf(endpoint, subscription);
            AdvertisedPorts ports = advertised.get(endpoint);
            if (ports != null && publisher.problem() == null) {
                publisher = asAdvertised(publisher, ports, subscription);
            }
            Address claim = publisher.events() != null ? publisher.events() : publisher.replay();
            if (claim != null && !claimed.add(claim)) {
                publisher = without(
                        endpoint,
                        claim + " is another endpoint's too; give each engine's port in the label " + PORT_LABEL);
            }
            publishers.add(publisher);
        }
        return publishers;
    }

    private Publisher publisherOf(Endpoint endpoint, Subscription subscription) {
        Set<Integer> ranks = endpoint.globalRanks();
        if (ranks.size() > 1) {
            return without(
                    endpoint,
                    "its port serves " + ranks.size() + " data-parallel ranks, and a request cannot be"
                            + " aimed at one; for vLLM, pass --split-engine-ranks");
        }
        String label = portLabel(endpoint);
        boolean byPlace = separateEngines && label.isEmpty() && endpoint.spec().engineRank() == EndpointSpec.WHOLE_PORT;
        int rank = byPlace || ranks.isEmpty()
                ? placeOf(endpoint)
                : ranks.iterator().next();
        int shift = rank;
        if (!label.isEmpty() && subscription.dialPort() != 0) {
            if (!PORT_NUMBER.matcher(label).matches()) {
                return without(
                        endpoint, "the label " + PORT_LABEL + " is " + SubscriberStats.quoted(label) + ", not a port");
            }
            shift += Integer.parseInt(label) - subscription.dialPort();
        }
        for (int base : new int[] {subscription.dialPort(), subscription.replayPort()}) {
            if (base != 0 && (base + shift < 1 || base + shift > MAX_PORT)) {
                return without(endpoint, "rank " + rank + " would use " + (base + shift) + ", which is not a port");
            }
        }
        return new Publisher(
                endpoint,
                rank,
                shifted(endpoint, subscription.dialPort(), shift),
                shifted(endpoint, subscription.replayPort(), shift),
                null);
    }

    /** Only ports are taken from the engine, so that its reply cannot send the picker to another host. */
    private static Publisher asAdvertised(Publisher publisher, AdvertisedPorts ports, Subscription subscription) {
        Endpoint endpoint = publisher.endpoint();
        boolean mayConnectHere = subscription.bindEndpoint() != null && !ports.isWildcard();
        Address events = publisher.events();
        if (events != null
                && subscription.findsDialPort()
                && portLabel(endpoint).isEmpty()
                && !mayConnectHere
                && ports.mayBeBoundAt(endpoint.address())) {
            events = shifted(endpoint, ports.eventPort(), 0);
        }
        // A replay from one publisher must not be mixed with the live events of another.
        boolean isSamePublisher = mayConnectHere || (events != null && events.port() == ports.eventPort());
        Address replay = subscription.findsReplayPort() && isSamePublisher
                ? shifted(endpoint, ports.replayPort(), 0)
                : publisher.replay();
        return new Publisher(endpoint, publisher.rank(), events, replay, null);
    }

    private int placeOf(Endpoint endpoint) {
        EndpointSpec.PodPort pod = endpoint.spec().pod();
        if (pod != null) {
            return pod.portIndex();
        }
        return portLabel(endpoint).isEmpty() ? endpoint.address().port() - firstPort : 0;
    }

    private static String portLabel(Endpoint endpoint) {
        return endpoint.spec().labels().getOrDefault(PORT_LABEL, "");
    }

    private static @Nullable Address shifted(Endpoint endpoint, int base, int shift) {
        return base == 0 ? null : new Address(endpoint.address().ip(), base + shift);
    }

    private static Publisher without(Endpoint endpoint, String problem) {
        return new Publisher(endpoint, 0, null, null, problem);
    }
}
