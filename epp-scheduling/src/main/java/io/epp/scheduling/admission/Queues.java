package io.epp.scheduling.admission;

import io.epp.scheduling.AdmissionPolicy.Flow;
import io.epp.scheduling.AdmissionPolicy.Limits;
import io.epp.scheduling.PluginInvoker;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.function.ToLongFunction;
import org.jspecify.annotations.Nullable;

/** Flow control's bands and their limits. */
final class Queues {
    private final Flow flow;
    private final long maxBytes;
    private final PluginInvoker invoker;
    private final TreeMap<Integer, Band> highestFirst = new TreeMap<>(Comparator.reverseOrder());
    private List<Integer> priorities = List.of();

    Queues(Flow flow, long maxBytes, PluginInvoker invoker) {
        this.invoker = invoker;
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
            band = new Band(priority, flow.rulesOf(priority), invoker);
            highestFirst.put(priority, band);
            priorities = List.copyOf(highestFirst.keySet());
        }
        return band;
    }

    boolean isOpen(int priority, double saturation) {
        return invoker.ask(
                flow.usageLimit(),
                () -> flow.usageLimit().plugin().isOpen(saturation, priorities.indexOf(priority), priorities),
                () -> saturation < 1);
    }

    List<String> waitingGroups() {
        return highestFirst.values().stream()
                .flatMap(Band::waitingGroups)
                .distinct()
                .toList();
    }

    /** Null if nothing waits for that group of engines. */
    @Nullable
    Integer highestWaiting(String group) {
        for (Map.Entry<Integer, Band> entry : highestFirst.entrySet()) {
            if (entry.getValue().hasWaiting(group)) {
                return entry.getKey();
            }
        }
        return null;
    }

    /**
     * Says whether the ticket fits. To make room it displaces requests of lower priorities, and of tenants with
     * longer queues. Otherwise one tenant's backlog would shut out all the others.
     */
    boolean makeRoom(Ticket ticket, Consumer<Ticket> displace) {
        int priority = ticket.request.priority();
        Band own = bandOf(priority);
        Limits limits = own.rules.limits();
        var inBand = new Excess(own.size() + 1L - limits.requests(), own.bytes() + ticket.bytes - limits.bytes());
        var inAll = new Excess(
                total(Band::size) + 1 - flow.limits().requests(), total(Band::bytes) + ticket.bytes - maxBytes);
        if (!inBand.remains() && !inAll.remains()) {
            return true;
        }
        boolean inBytes = inBand.bytes > 0 || inAll.bytes > 0;
        List<Ticket> displaced = new ArrayList<>();
        Supplier<@Nullable Ticket> samePriority = own.surplusOver(ticket, inBytes);
        inBand.takeFrom(samePriority, displaced);
        displaced.forEach(inAll::subtract);
        for (Band lower : highestFirst.tailMap(priority, false).descendingMap().values()) {
            inAll.takeFrom(lower.surplusOver(null, inBytes), displaced);
        }
        inAll.takeFrom(samePriority, displaced);
        if (inBand.remains() || inAll.remains()) {
            return false;
        }
        displaced.forEach(displace);
        return true;
    }

    /** By how much a limit would be passed. */
    private static final class Excess {
        long requests;
        long bytes;

        Excess(long requests, long bytes) {
            this.requests = requests;
            this.bytes = bytes;
        }

        boolean remains() {
            return requests > 0 || bytes > 0;
        }

        void subtract(Ticket displaced) {
            requests = Math.max(0, requests - 1);
            bytes = Math.max(0, bytes - displaced.bytes);
        }

        void takeFrom(Supplier<@Nullable Ticket> weakest, List<Ticket> displaced) {
            while (remains()) {
                Ticket next = weakest.get();
                if (next == null) {
                    return;
                }
                displaced.add(next);
                subtract(next);
            }
        }
    }

    private long total(ToLongFunction<Band> measure) {
        return bands().stream().mapToLong(measure).sum();
    }

    Gauges.Use use() {
        return Gauges.Use.of(total(Band::size), total(Band::bytes), flow.limits(), maxBytes);
    }

    Map<Integer, Gauges.Use> useByPriority() {
        Map<Integer, Gauges.Use> uses = new TreeMap<>();
        highestFirst.forEach((priority, band) ->
                uses.put(priority, Gauges.Use.of(band.size(), band.bytes(), band.rules.limits(), maxBytes)));
        return uses;
    }
}
