package io.epp.scheduling.admission;

import io.epp.scheduling.admission.AdmissionPolicy.Flow;
import io.epp.scheduling.admission.AdmissionPolicy.Limits;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** Flow control's bands and their limits. */
final class Queues {
    private final Flow flow;
    private final long maxBytes;
    private final TreeMap<Integer, Band> highestFirst = new TreeMap<>(Comparator.reverseOrder());
    private List<Integer> priorities = List.of();

    Queues(Flow flow, long maxBytes) {
        this.flow = flow;
        this.maxBytes = Math.min(maxBytes, flow.limits().bytes());
        flow.bands().keySet().forEach(this::bandOf);
    }

    Collection<Band> bands() {
        return highestFirst.values();
    }

    /** Priorities come from the cluster's objectives, so there are few. */
    Band bandOf(int priority) {
        Band band = highestFirst.get(priority);
        if (band == null) {
            band = new Band(flow.rulesOf(priority));
            highestFirst.put(priority, band);
            priorities = List.copyOf(highestFirst.keySet());
        }
        return band;
    }

    boolean isOpen(int priority, double saturation) {
        return flow.usageLimit().isOpen(saturation, priorities.indexOf(priority), priorities);
    }

    /** Null if nothing waits. */
    @Nullable
    Integer highestWaiting() {
        for (Map.Entry<Integer, Band> entry : highestFirst.entrySet()) {
            if (entry.getValue().size() > 0) {
                return entry.getKey();
            }
        }
        return null;
    }

    /**
     * Says whether the ticket fits, after displacing those with less claim than it: lower priorities, and tenants with
     * longer queues. Otherwise one tenant's backlog would shut out all the others.
     */
    boolean makeRoom(Ticket ticket, Consumer<Ticket> displace) {
        int priority = ticket.request.priority();
        Band own = bandOf(priority);
        Limits limits = own.rules.limits();
        if (ticket.bytes > Math.min(maxBytes, limits.bytes())) {
            return false;
        }
        while (true) {
            boolean bandIsFull = own.size() >= limits.requests() || own.bytes() + ticket.bytes > limits.bytes();
            if (!bandIsFull
                    && total(Band::size) < flow.limits().requests()
                    && total(Band::bytes) + ticket.bytes <= maxBytes) {
                return true;
            }
            Ticket weaker = bandIsFull ? null : lowestBelow(priority);
            weaker = weaker != null ? weaker : own.lastOfLongest(own.queuedLike(ticket) + 1);
            if (weaker == null) {
                return false;
            }
            displace.accept(weaker);
        }
    }

    private @Nullable Ticket lowestBelow(int priority) {
        for (Band lower : highestFirst.tailMap(priority, false).descendingMap().values()) {
            if (lower.size() > 0) {
                return lower.lastOfLongest(0);
            }
        }
        return null;
    }

    private long total(ToLongFunction<Band> measure) {
        return bands().stream().mapToLong(measure).sum();
    }
}
