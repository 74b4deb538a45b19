package io.epp.scheduling.admission;

import io.epp.scheduling.admission.AdmissionPolicy.BandRules;
import java.util.Collection;
import java.util.Comparator;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** The waiting requests of one priority, in a queue for each tenant. */
final class Band {
    private static final Comparator<Ticket> BEST_FIRST =
            Comparator.<Ticket>comparingLong(ticket -> ticket.rank).thenComparingLong(ticket -> ticket.number);

    private record Tail(long weight, Iterator<Ticket> lastFirst) {}

    final BandRules rules;

    /** Without fairness all tenants share one queue. */
    private final TreeMap<String, TreeSet<Ticket>> queues = new TreeMap<>();

    private final Set<Ticket> oldestFirst = new LinkedHashSet<>();
    private String lastServed = "";
    private long bytes;

    Band(BandRules rules) {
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

    void add(Ticket ticket) {
        ticket.band = this;
        queues.computeIfAbsent(queueOf(ticket), first -> new TreeSet<>(BEST_FIRST))
                .add(ticket);
        oldestFirst.add(ticket);
        bytes += ticket.bytes;
    }

    void remove(Ticket ticket) {
        ticket.band = null;
        queues.computeIfPresent(queueOf(ticket), (tenant, queue) -> {
            queue.remove(ticket);
            return queue.isEmpty() ? null : queue;
        });
        oldestFirst.remove(ticket);
        bytes -= ticket.bytes;
    }

    /** The band must not be empty. The caller removes the ticket. */
    Ticket takeTurn() {
        Map.Entry<String, TreeSet<Ticket>> next =
                Objects.requireNonNullElse(queues.higherEntry(lastServed), queues.firstEntry());
        lastServed = next.getKey();
        return next.getValue().first();
    }

    /**
     * Each tenant's last requests, always from the tenant that has the most, for as long as that is more than the newcomer's
     * would have. It changes nothing.
     */
    Supplier<@Nullable Ticket> surplusOver(@Nullable Ticket newcomer, boolean inBytes) {
        ToLongFunction<Collection<Ticket>> weight = tickets ->
                inBytes ? tickets.stream().mapToLong(ticket -> ticket.bytes).sum() : tickets.size();
        long fair = newcomer == null
                ? -1
                : weight.applyAsLong(queues.getOrDefault(queueOf(newcomer), new TreeSet<>(BEST_FIRST)))
                        + weight.applyAsLong(List.of(newcomer));
        var heaviestFirst =
                new PriorityQueue<>(Comparator.comparingLong(Tail::weight).reversed());
        queues.values()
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

    private String queueOf(Ticket ticket) {
        return rules.fairness() == Fairness.ROUND_ROBIN ? ticket.tenant : "";
    }
}
