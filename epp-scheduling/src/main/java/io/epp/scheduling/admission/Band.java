package io.epp.scheduling.admission;

import io.epp.scheduling.AdmissionPolicy.BandRules;
import io.epp.scheduling.PluginInvoker;
import io.epp.scheduling.api.Fairness;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.NavigableSet;
import java.util.Objects;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The waiting requests of one priority, in the queues that its fairness policy names. */
final class Band {
    private static final Comparator<Ticket> BEST_FIRST =
            Comparator.<Ticket>comparingLong(ticket -> ticket.rank).thenComparingLong(ticket -> ticket.number);

    private record Tail(long weight, Iterator<Ticket> lastFirst) {}

    /** The queues of the requests that compete for one group of engines. */
    private static final class Lane {
        final TreeMap<String, TreeSet<Ticket>> queues = new TreeMap<>();
        final NavigableSet<String> names = Collections.unmodifiableNavigableSet(queues.navigableKeySet());
        String lastServed = "";

        Ticket firstOf(String queue) {
            return Objects.requireNonNull(queues.get(queue)).first();
        }
    }

    final BandRules rules;

    private final int priority;
    private final PluginInvoker invoker;
    private final Map<String, Lane> lanes = new HashMap<>();
    private final Set<Ticket> oldestFirst = new LinkedHashSet<>();
    private long bytes;

    Band(int priority, BandRules rules, PluginInvoker invoker) {
        this.priority = priority;
        this.invoker = invoker;
        this.rules = rules;
    }

    int size() {
        return oldestFirst.size();
    }

    long bytes() {
        return bytes;
    }

    Set<Ticket> oldestFirst() {
        return oldestFirst;
    }

    /** Asks the policies in which queue the ticket would wait, and at what rank. Call it before offering or adding a ticket. */
    void classify(Ticket ticket, long arrival) {
        ticket.queue =
                invoker.ask(rules.fairness(), () -> rules.fairness().plugin().queueOf(ticket.tenant), () -> "");
        ticket.rank = invoker.ask(
                rules.ordering(),
                () -> rules.ordering().plugin().rank(ticket.request, arrival, rules.ttl()),
                () -> Long.MAX_VALUE);
    }

    void add(Ticket ticket) {
        ticket.band = this;
        laneOf(ticket.group)
                .queues
                .computeIfAbsent(ticket.queue, first -> new TreeSet<>(BEST_FIRST))
                .add(ticket);
        oldestFirst.add(ticket);
        bytes += ticket.bytes;
    }

    void remove(Ticket ticket) {
        ticket.band = null;
        laneOf(ticket.group).queues.computeIfPresent(ticket.queue, (name, queue) -> {
            queue.remove(ticket);
            return queue.isEmpty() ? null : queue;
        });
        oldestFirst.remove(ticket);
        bytes -= ticket.bytes;
    }

    boolean hasWaiting(String group) {
        Lane lane = lanes.get(group);
        return lane != null && !lane.queues.isEmpty();
    }

    Stream<String> waitingGroups() {
        return lanes.keySet().stream().filter(this::hasWaiting);
    }

    /** The group's ticket that goes next, which the caller removes. One must be waiting. */
    Ticket takeTurn(String group, long now) {
        Lane lane = laneOf(group);
        lane.lastServed = invoker.ask(
                rules.fairness(),
                () -> askForNextQueue(group, lane, now),
                () -> oldestFirst.stream()
                        .filter(ticket -> ticket.group.equals(group))
                        .findFirst()
                        .orElseThrow()
                        .queue);
        return lane.firstOf(lane.lastServed);
    }

    private String askForNextQueue(String group, Lane lane, long now) {
        var waits = new Fairness.Waits() {
            @Override
            public long now() {
                return now;
            }

            @Override
            public String group() {
                return group;
            }

            @Override
            public long nanosOf(String queue) {
                return now - lane.firstOf(queue).arrivedAt;
            }
        };
        String name = rules.fairness().plugin().next(priority, lane.names, lane.lastServed, waits);
        if (!lane.queues.containsKey(name)) {
            throw new IllegalStateException("the fairness policy chose a queue in which nothing waits");
        }
        return name;
    }

    private Lane laneOf(String group) {
        return lanes.computeIfAbsent(group, first -> new Lane());
    }

    /**
     * Lists the tickets that an arriving one may displace, without removing them. Each is the last of whichever queue is then
     * longest. The list ends with null once no queue is longer than the arriving ticket's own would be.
     *
     * @param arriving null if it has a higher priority, and so may displace every ticket
     * @param inBytes whether queues are measured in bytes rather than in requests
     */
    Supplier<@Nullable Ticket> surplusOver(@Nullable Ticket arriving, boolean inBytes) {
        ToLongFunction<Collection<Ticket>> weight = tickets ->
                inBytes ? tickets.stream().mapToLong(ticket -> ticket.bytes).sum() : tickets.size();
        long fair = arriving == null
                ? -1
                : weight.applyAsLong(
                                laneOf(arriving.group).queues.getOrDefault(arriving.queue, new TreeSet<>(BEST_FIRST)))
                        + weight.applyAsLong(List.of(arriving));
        var heaviestFirst =
                new PriorityQueue<>(Comparator.comparingLong(Tail::weight).reversed());
        lanes.values().stream()
                .flatMap(lane -> lane.queues.values().stream())
                .forEach(queue -> heaviestFirst.add(new Tail(weight.applyAsLong(queue), queue.descendingIterator())));
        return () -> {
            Tail heaviest = heaviestFirst.poll();
            if (heaviest == null || heaviest.weight() <= fair) {
                return null;
            }
            Ticket last = heaviest.lastFirst().next();
            if (heaviest.lastFirst().hasNext()) {
                heaviestFirst.add(
                        new Tail(heaviest.weight() - weight.applyAsLong(List.of(last)), heaviest.lastFirst()));
            }
            return last;
        };
    }
}
