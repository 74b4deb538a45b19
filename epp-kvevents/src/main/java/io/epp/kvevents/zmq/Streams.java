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
    RankStream attribute(String publisher, @Nullable Integer batchRank) {
        if (!datastore.snapshot().equals(pool)) {
            follow();
        }
        Publisher source = directory.attribute(publisher, batchRank);
        return source == null || source.problem() != null ? null : byEndpoint.get(source.endpoint());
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
        directory.sources().forEach(source -> wanted.put(source.endpoint(), source));
        // Departures first, since an address may pass from one endpoint to another.
        byEndpoint.forEach((endpoint, stream) -> {
            Publisher source = wanted.get(endpoint);
            if (source == null || !stream.serves(source)) {
                remove(endpoint, stream);
            }
        });
        for (Publisher source : directory.sources()) {
            if (!byEndpoint.containsKey(source.endpoint()) && !awaitsPort(source)) {
                add(source);
            }
        }
    }

    /** Dialling the usual port in the meantime would raise a false alarm, or hear another engine. */
    private boolean awaitsPort(Publisher source) {
        return subscription.findsDialPort()
                && subscription.bindEndpoint() == null
                && !followed.asked().contains(source.endpoint());
    }

    private void add(Publisher source) {
        RankStream stream = newStream.apply(source);
        if (source.problem() != null) {
            stream.report(Fault.NO_SOURCE, "not used, because " + source.problem());
        }
        byEndpoint.put(source.endpoint(), stream);
        if (source.events() != null) {
            dialler.add(stream, source.events());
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
