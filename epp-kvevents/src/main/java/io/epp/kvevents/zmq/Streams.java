package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.PoolSnapshot;
import io.epp.kvevents.Subscription;
import java.util.HashMap;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One stream for each endpoint of the pool, as it changes. */
final class Streams {
    private record Answers(Set<Endpoint> asked, Map<Endpoint, AdvertisedPorts> ports) {}

    private final Datastore datastore;
    private final Subscription subscription;
    private final Dialler dialler;
    private final Function<Publisher, RankStream> newStream;
    private final Map<Endpoint, RankStream> byEndpoint = new ConcurrentHashMap<>();
    private PublisherDirectory directory = PublisherDirectory.EMPTY;
    private @Nullable PoolSnapshot pool;
    private long rankChanges;
    private volatile Answers advertised = new Answers(Set.of(), Map.of());
    private Answers followed = advertised;

    Streams(
            Datastore datastore,
            Subscription subscription,
            Dialler dialler,
            Function<Publisher, RankStream> newStream) {
        this.datastore = datastore;
        this.subscription = subscription;
        this.dialler = dialler;
        this.newStream = newStream;
    }

    /** Any thread. */
    @Nullable
    RankStream of(Endpoint endpoint) {
        return byEndpoint.get(endpoint);
    }

    /** Any thread. */
    int connected() {
        return (int)
                byEndpoint.values().stream().filter(RankStream::isConnected).count();
    }

    /** Any thread. */
    void advertise(Set<Endpoint> asked, Map<Endpoint, AdvertisedPorts> ports) {
        advertised = new Answers(Set.copyOf(asked), Map.copyOf(ports));
    }

    PublisherDirectory directory() {
        return directory;
    }

    @Nullable
    RankStream attribute(String name, @Nullable Integer batchRank) {
        if (!datastore.snapshot().equals(pool)) {
            follow();
        }
        Publisher publisher = directory.attribute(name, batchRank);
        return publisher == null || publisher.problem() != null ? null : byEndpoint.get(publisher.endpoint());
    }

    void tick(long now) {
        if (!datastore.snapshot().equals(pool)
                || datastore.rankChanges() != rankChanges
                || !advertised.equals(followed)) {
            follow();
        }
        byEndpoint.values().forEach(stream -> stream.tick(now));
    }

    void close() {
        byEndpoint.values().forEach(RankStream::close);
        byEndpoint.clear();
    }

    private void follow() {
        rankChanges = datastore.rankChanges();
        pool = datastore.snapshot();
        followed = advertised;
        directory = directory.next(pool, subscription, followed.ports());
        Map<Endpoint, Publisher> wanted = new HashMap<>();
        directory.publishers().forEach(publisher -> wanted.put(publisher.endpoint(), publisher));
        // Departures first, since an address may pass from one endpoint to another.
        byEndpoint.forEach((endpoint, stream) -> {
            Publisher publisher = wanted.get(endpoint);
            if (publisher == null || !stream.serves(publisher)) {
                remove(endpoint, stream);
            }
        });
        for (Publisher publisher : directory.publishers()) {
            if (!byEndpoint.containsKey(publisher.endpoint()) && !awaitsPort(publisher)) {
                add(publisher);
            }
        }
    }

    /** Dialling the usual port in the meantime would raise a false alarm, or hear another engine. */
    private boolean awaitsPort(Publisher publisher) {
        return subscription.findsDialPort()
                && subscription.bindEndpoint() == null
                && !followed.asked().contains(publisher.endpoint());
    }

    private void add(Publisher publisher) {
        RankStream stream = newStream.apply(publisher);
        if (publisher.problem() != null) {
            stream.report(Fault.NO_SOURCE, "not used, because " + publisher.problem());
        }
        byEndpoint.put(publisher.endpoint(), stream);
        if (publisher.events() != null) {
            dialler.add(stream, publisher.events());
        }
    }

    private void remove(Endpoint endpoint, RankStream stream) {
        Address dialled = stream.dialled();
        if (dialled != null) {
            dialler.remove(dialled);
        }
        stream.close();
        byEndpoint.remove(endpoint);
    }
}
