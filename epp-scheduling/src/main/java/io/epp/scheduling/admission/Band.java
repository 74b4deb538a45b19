package io.epp.scheduling.admission;

import io.epp.scheduling.admission.AdmissionPolicy.BandRules;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/** The waiting requests of one priority, in a queue for each tenant. */
final class Band {
    private static final Comparator<Ticket> BEST_FIRST =
            Comparator.<Ticket>comparingLong(ticket -> ticket.rank).thenComparingLong(ticket -> ticket.number);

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

    /** The last of the longest queue; null unless that has more than {@code atLeast} requests. */
    @Nullable
    Ticket lastOfLongest(int atLeast) {
        return queues.values().stream()
                .max(Comparator.comparingInt(TreeSet::size))
                .filter(longest -> longest.size() > atLeast)
                .map(TreeSet::last)
                .orElse(null);
    }

    int queuedLike(Ticket ticket) {
        TreeSet<Ticket> queue = queues.get(queueOf(ticket));
        return queue == null ? 0 : queue.size();
    }

    private String queueOf(Ticket ticket) {
        return rules.fairness() == Fairness.ROUND_ROBIN ? ticket.tenant : "";
    }
}
