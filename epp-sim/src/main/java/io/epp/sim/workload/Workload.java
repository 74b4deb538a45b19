package io.epp.sim.workload;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/** Requests in order of arrival, whose times can be stretched to any mean rate. */
public record Workload(String name, List<WorkloadRequest> requests) {
    /** The pool size that traces and the generated workloads' figures are taken to describe. */
    public static final int ENGINES_PER_COPY = 8;

    public Workload {
        requests = List.copyOf(requests);
        if (requests.size() < 2 || requests.get(requests.size() - 1).arrivalNanos() == 0) {
            throw new IllegalArgumentException(name + " has no rate: it needs requests at two or more different times");
        }
    }

    /**
     * A trace for a pool of that size: one copy for every eight engines, sharing no prefix. Each copy starts at another
     * point and wraps around, so that the copies' bursts do not coincide.
     */
    public static Workload ofTrace(String name, List<WorkloadRequest> trace, int engines) {
        int copies = Math.max(1, Math.round((float) engines / ENGINES_PER_COPY));
        long span = new Workload(name, trace).spanNanos();
        List<WorkloadRequest> all = new ArrayList<>(trace);
        for (int copy = 1; copy < copies; copy++) {
            for (WorkloadRequest request : trace) {
                List<Text.Passage> passages = new ArrayList<>(request.prompt().passages());
                Text.Passage first = passages.get(0);
                passages.set(0, new Text.Passage(first.id() + copy * 0x9E3779B97F4A7C15L, first.tokens()));
                long arrival = (request.arrivalNanos() + span / copies * copy) % span;
                all.add(new WorkloadRequest(
                        arrival, new Text(passages), request.outputTokens(), request.api(), request.streamed()));
            }
        }
        all.sort(Comparator.comparingLong(WorkloadRequest::arrivalNanos));
        return new Workload(name, all);
    }

    /** The same requests, none of them streamed. */
    public Workload withoutStreaming() {
        return new Workload(
                name,
                requests.stream()
                        .map(request -> new WorkloadRequest(
                                request.arrivalNanos(), request.prompt(), request.outputTokens(), request.api(), false))
                        .toList());
    }

    /** The requests at that many a second, on average. */
    public List<WorkloadRequest> at(double rate) {
        double stretch = (requests.size() - 1) / rate * 1e9 / (double) spanNanos();
        return requests.stream()
                .map(request -> request.arrivingAt((long) ((double) request.arrivalNanos() * stretch)))
                .toList();
    }

    private long spanNanos() {
        return requests.get(requests.size() - 1).arrivalNanos();
    }
}
