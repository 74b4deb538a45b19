package io.epp.server.cli.sim;

import io.epp.server.cli.support.Flags;
import io.epp.server.support.SetupException;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.workload.Generated;
import io.epp.sim.workload.MooncakeTrace;
import io.epp.sim.workload.SessionLog;
import io.epp.sim.workload.TraceException;
import io.epp.sim.workload.Workload;
import io.epp.sim.workload.WorkloadRequest;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Objects;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that choose what a replay sends. */
final class WorkloadOptions {
    private static final int REQUESTS_PER_ENGINE = 1500;
    private static final int MAX_REQUESTS = 2_000_000;

    /**
     * A workload for any number of engines, with the time to first token that suits its prompts.
     *
     * @param recordedRate a trace's own requests a second; NaN for any other workload
     */
    record Choice(IntFunction<Workload> forEngines, Duration usualTtftLimit, double recordedRate) {}

    @Option(names = "--trace", paramLabel = "FILE", description = "A recorded or Mooncake trace, plain or gzipped.")
    private List<Path> traces = new ArrayList<>();

    @Option(
            names = "--sessions",
            paramLabel = "FILE",
            description = "Recorded sessions, whose turns wait for the answer before them.")
    private List<Path> sessionLogs = new ArrayList<>();

    @Option(
            names = "--trace-copies",
            paramLabel = "N",
            description = "How many copies of a trace are played at once. Default: one for every eight engines.")
    private @Nullable Integer copies;

    @Option(
            names = "--workload",
            split = ",",
            paramLabel = "NAME",
            description = "Generated: ${COMPLETION-CANDIDATES}. Default: all but tenants, if there is no trace.")
    private List<Generated> generated = new ArrayList<>();

    @Option(
            names = "--requests",
            paramLabel = "N",
            description = "How many to generate or read. Default: 1500 for each engine; all of a trace.")
    private @Nullable Integer requests;

    @Option(
            names = "--no-streaming",
            description = "Hide first tokens from the picker, as responses that are not streamed do.")
    private boolean unstreamed;

    @Option(names = "--seed", paramLabel = "N", description = "For workloads, step times and ties. Default: 1.")
    long seed = 1;

    List<Choice> sources(EngineModel model, PrintWriter err) throws SetupException {
        if (copies != null) {
            Flags.requireRange("--trace-copies", copies, 1, 128);
            if (traces.isEmpty() && sessionLogs.isEmpty()) {
                throw SetupException.usage("--trace-copies needs --trace or --sessions");
            }
        }
        if (requests != null) {
            Flags.requireRange("--requests", requests, 10, MAX_REQUESTS);
        }
        List<Choice> sources = new ArrayList<>();
        for (Path file : traces) {
            List<WorkloadRequest> trace =
                    read(file, Objects.requireNonNullElse(requests, Integer.MAX_VALUE), model, err);
            sources.add(source(
                    engines -> Workload.ofCopies(nameOf(file), trace, copiesFor(engines)),
                    5,
                    1e9
                            * (trace.size() - 1)
                            / (double) trace.get(trace.size() - 1).arrivalNanos()));
        }
        for (Path file : sessionLogs) {
            SessionLog log = readSessions(file, model, err);
            sources.add(source(engines -> log.inCopies(copiesFor(engines), seed), 5));
        }
        for (Generated kind : sources.isEmpty() && generated.isEmpty()
                ? List.copyOf(EnumSet.range(Generated.SHARED, Generated.BURST))
                : generated) {
            sources.add(source(
                    engines -> kind.generate(
                            Objects.requireNonNullElse(requests, REQUESTS_PER_ENGINE * engines),
                            engines,
                            model.kvTokens(),
                            seed),
                    2));
        }
        return sources;
    }

    /** Leaves out the requests that such an engine would refuse for their length, with one warning. */
    static List<WorkloadRequest> read(Path trace, int limit, EngineModel model, PrintWriter err) throws SetupException {
        List<WorkloadRequest> all = read(trace, limit);
        int longest = model.maxRequestTokens();
        List<WorkloadRequest> fitting = all.stream()
                .filter(request -> (long) request.inputTokens() + request.outputTokens() <= longest)
                .toList();
        if (fitting.isEmpty()) {
            throw SetupException.usage(
                    "every request of " + trace + " is too long: an engine holds at most " + longest + " tokens");
        }
        if (fitting.size() < all.size()) {
            err.printf(
                    "epp: skipping %d of the %d requests of %s as too long: an engine holds at most %d tokens%n",
                    all.size() - fitting.size(), all.size(), trace, longest);
        }
        long start = fitting.get(0).arrivalNanos();
        return fitting.stream()
                .map(request -> request.arrivingAt(request.arrivalNanos() - start))
                .toList();
    }

    private static List<WorkloadRequest> read(Path trace, int limit) throws SetupException {
        try {
            return MooncakeTrace.read(trace, limit);
        } catch (TraceException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        }
    }

    private SessionLog readSessions(Path file, EngineModel model, PrintWriter err) throws SetupException {
        try {
            SessionLog log = SessionLog.read(
                    file,
                    nameOf(file),
                    Objects.requireNonNullElse(requests, Integer.MAX_VALUE),
                    model.maxRequestTokens());
            if (log.skipped() > 0) {
                err.printf(
                        "epp: skipping %d turns of %s as too long: an engine holds at most %d tokens%n",
                        log.skipped(), file, model.maxRequestTokens());
            }
            return log;
        } catch (TraceException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        }
    }

    private int copiesFor(int engines) {
        return copies == null ? Workload.copiesFor(engines) : copies;
    }

    private static String nameOf(Path file) {
        return String.valueOf(file.getFileName()).replaceFirst("(\\.jsonl?|\\.txt)?(\\.gz)?$", "");
    }

    private Choice source(IntFunction<Workload> streamed, int ttftSeconds) {
        return source(streamed, ttftSeconds, Double.NaN);
    }

    private Choice source(IntFunction<Workload> streamed, int ttftSeconds, double recordedRate) {
        return new Choice(
                engines -> unstreamed ? streamed.apply(engines).withoutStreaming() : streamed.apply(engines),
                Duration.ofSeconds(ttftSeconds),
                recordedRate);
    }
}
