package io.epp.sim.replay;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.kvevents.KvEvent;
import io.epp.scheduling.Named;
import io.epp.scheduling.Policy;
import io.epp.scheduling.Scheduler;
import io.epp.scheduling.Telemetry;
import io.epp.scheduling.admission.Admission;
import io.epp.scheduling.plugins.prefix.PrecisePrefixCacheProducer;
import io.epp.scheduling.sharing.ReplicaInbox;
import io.epp.scheduling.sharing.ReplicaOutbox;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import java.util.random.RandomGenerator;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The pickers of one run, each with its own view of the pool, and the delayed messages that reach them. */
final class ReplicaSet {
    private static final Comparator<Delivery> IN_ORDER =
            Comparator.comparingLong(Delivery::time).thenComparingLong(Delivery::order);

    /** One replica's way in for a request. */
    record Picker(Scheduler scheduler, Admission admission) {}

    private record Delivery(long time, long order, Runnable action) {}

    private record Sharer(Scheduler scheduler, ReplicaOutbox outbox, ReplicaInbox inbox) {}

    private final Scenario.Replicas settings;
    private final Clock clock;
    private final SplittableRandom gateway;
    private final List<Datastore> views = new ArrayList<>();
    private final List<Policy> policies = new ArrayList<>();
    private final List<Picker> pickers = new ArrayList<>();
    private final Queue<Delivery> alarms = new PriorityQueue<>(IN_ORDER);
    private final List<Sharer> sharers = new ArrayList<>();
    private final Queue<Delivery> underWay = new PriorityQueue<>(IN_ORDER);
    private final List<List<Named<PrecisePrefixCacheProducer>>> subscribers = new ArrayList<>();
    private long sent;

    ReplicaSet(Scenario scenario, Supplier<Policy> loader, Clock clock) {
        this.clock = clock;
        settings = scenario.replicas;
        gateway = new SplittableRandom(~scenario.seed);
        for (int replica = 0; replica < settings.count(); replica++) {
            var view = new Datastore();
            view.replace(
                    IntStream.range(0, scenario.engines)
                            .mapToObj(engine -> spec(engine, scenario.labelsOf(engine)))
                            .toList(),
                    "replay");
            views.add(view);
            policies.add(loader.get());
            subscribers.add(policies.get(replica).ofKind(PrecisePrefixCacheProducer.class));
        }
    }

    void start(RandomGenerator random, Telemetry telemetry) {
        for (int replica = 0; replica < views.size(); replica++) {
            Datastore view = views.get(replica);
            var scheduler = new Scheduler(policies.get(replica), view, clock, random, telemetry);
            int index = replica;
            Admission.Alarm alarm = delay -> alarms.add(new Delivery(
                    clock.nanos() + delay,
                    sent++,
                    () -> pickers.get(index).admission().dispatch()));
            pickers.add(new Picker(scheduler, new Admission(scheduler, view, clock, alarm, Long.MAX_VALUE)));
            if (settings.shareState()) {
                var outbox = new ReplicaOutbox(replica, view, () -> {});
                scheduler.observe("news", outbox);
                sharers.add(new Sharer(scheduler, outbox, new ReplicaInbox(replica, scheduler, view)));
            }
        }
    }

    boolean takeEvents() {
        return !subscribers.get(0).isEmpty();
    }

    /** The replica that the gateway sends the next request to. */
    Picker next() {
        return pickers.get(gateway.nextInt(pickers.size()));
    }

    /** Lets admission's queues move, as its timer would have by then. */
    void ringAlarmsUntil(long time) {
        runUntil(time, alarms);
    }

    /** Each replica's view of the pool. */
    List<Datastore> views() {
        return views;
    }

    void publish(int slot, List<KvEvent> events, long time) {
        send(time, () -> {
            for (int replica = 0; replica < views.size(); replica++) {
                Endpoint rank = views.get(replica).snapshot().endpoints().get(slot);
                subscribers.get(replica).forEach(producer -> producer.plugin().apply(rank, "", events));
            }
        });
    }

    void shareNews(long time) {
        for (Sharer sender : sharers) {
            Stream.concat(
                            sender.outbox().takePlacements().stream(),
                            Stream.of(
                                            sender.outbox().takeLoad(false),
                                            sender.outbox().takeTenants(sender.scheduler(), false))
                                    .filter(Objects::nonNull))
                    .forEach(message -> send(
                            time, () -> sharers.forEach(each -> each.inbox().receive(message, time))));
        }
    }

    void deliverUntil(long time) {
        runUntil(time, underWay);
    }

    private static void runUntil(long time, Queue<Delivery> due) {
        while (!due.isEmpty() && due.element().time() <= time) {
            due.remove().action().run();
        }
    }

    private void send(long time, Runnable action) {
        if (settings.lag().isZero()) {
            action.run();
        } else {
            underWay.add(new Delivery(time + settings.lag().toNanos(), sent++, action));
        }
    }

    private static EndpointSpec spec(int engine, Map<String, String> labels) {
        return new EndpointSpec("replay", "engine-" + engine, new Address("127.0.0.1", engine + 1), labels);
    }
}
