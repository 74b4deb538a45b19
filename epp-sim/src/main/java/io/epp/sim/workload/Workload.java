package io.epp.sim.workload;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.function.UnaryOperator;

/**
 * Requests in order of arrival, whose times can be stretched to any mean rate.
 *
 * @param pauses empty for an open loop. Otherwise one for each request: {@link #FIRST_TURN} if it starts a session, and else the
 *     nanoseconds from the end of the request before it until it is sent. A later turn has its session's time of arrival
 */
public record Workload(String name, List<WorkloadRequest> requests, List<Long> pauses) {
    public static final long FIRST_TURN = -1;
    /** The pool size that traces and the generated workloads' figures are taken to describe. */
    public static final int ENGINES_PER_COPY = 8;

    public Workload {
        requests = List.copyOf(requests);
        if (requests.size() < 2 || requests.get(requests.size() - 1).arrivalNanos() == 0) {
            throw new IllegalArgumentException(name + " has no rate: it needs requests at two or more different times");
        }
    }

    /** An open loop, in which no request waits for another. */
    public Workload(String name, List<WorkloadRequest> requests) {
        this(name, requests, List.of());
    }

    /** Whether that request is sent only after the one before it has ended. */
    public boolean isLaterTurn(int request) {
        return request < pauses.size() && pauses.get(request) != FIRST_TURN;
    }

    /**
     * A trace for a pool of that size: one copy for every eight engines, sharing no prefix. Each copy starts at another
     * point and wraps around, so that the copies' bursts do not coincide.
     */
    public static Workload ofTrace(String name, List<WorkloadRequest> trace, int engines) {
        return ofCopies(name, trace, copiesFor(engines));
    }

    /** The same, with that many copies whatever the pool's size. */
    public static Workload ofCopies(String name, List<WorkloadRequest> trace, int copies) {
        long span = new Workload(name, trace).spanNanos();
        List<WorkloadRequest> all = new ArrayList<>(trace);
        for (int copy = 1; copy < copies; copy++) {
            for (WorkloadRequest request : trace) {
                long arrival = (request.arrivalNanos() + span / copies * copy) % span;
                all.add(request.withPrompt(request.prompt().inCopy(copy)).arrivingAt(arrival));
            }
        }
        all.sort(Comparator.comparingLong(WorkloadRequest::arrivalNanos));
        return new Workload(name, all);
    }

    /** The same requests, none of them streamed. */
    public Workload withoutStreaming() {
        return changed(WorkloadRequest::withoutStreaming);
    }

    /** The same requests, without their own targets for the times that are named. */
    public Workload withoutTargets(boolean ttft, boolean tpot) {
        return changed(request -> request.withoutTargets(ttft, tpot));
    }

    private Workload changed(UnaryOperator<WorkloadRequest> change) {
        return new Workload(name, requests.stream().map(change).toList(), pauses);
    }

    /** The requests at that many a second, on average. */
    public List<WorkloadRequest> at(double rate) {
        double stretch = (requests.size() - 1) / rate * 1e9 / (double) spanNanos();
        return requests.stream()
                .map(request -> request.arrivingAt((long) ((double) request.arrivalNanos() * stretch)))
                .toList();
    }

    /** How many copies of a trace a pool of that size gets. */
    public static int copiesFor(int engines) {
        return Math.max(1, Math.round((float) engines / ENGINES_PER_COPY));
    }

    private long spanNanos() {
        return requests.get(requests.size() - 1).arrivalNanos();
    }
}
