package io.epp.server.cli.sim;

import io.epp.server.cli.support.Flags;
import io.epp.server.support.SetupException;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.workload.Generated;
import io.epp.sim.workload.MooncakeTrace;
import io.epp.sim.workload.TraceException;
import io.epp.sim.workload.Workload;
import io.epp.sim.workload.WorkloadRequest;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that choose what a replay sends. */
final class WorkloadOptions {
    private static final int REQUESTS_PER_ENGINE = 1500;
    private static final int MAX_REQUESTS = 2_000_000;

    /** A workload for any number of engines, with the time to first token that suits its prompts. */
    record Choice(IntFunction<Workload> forEngines, Duration usualTtftLimit) {}

    @Option(
            names = "--trace",
            paramLabel = "FILE",
            description = "A Mooncake trace, plain or gzipped; one copy is played for every eight engines.")
    private List<Path> traces = new ArrayList<>();

    @Option(
            names = "--workload",
            split = ",",
            paramLabel = "NAME",
            description = "Generated: ${COMPLETION-CANDIDATES}. Default: all, if there is no trace.")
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

    List<Choice> sources(EngineModel model) throws SetupException {
        if (requests != null) {
            Flags.requireRange("--requests", requests, 10, MAX_REQUESTS);
        }
        List<Choice> sources = new ArrayList<>();
        for (Path file : traces) {
            List<WorkloadRequest> trace = read(file, Objects.requireNonNullElse(requests, Integer.MAX_VALUE));
            String name = String.valueOf(file.getFileName()).replaceFirst("(\\.jsonl?)?(\\.gz)?$", "");
            sources.add(source(engines -> Workload.ofTrace(name, trace, engines), 5));
        }
        for (Generated kind : traces.isEmpty() && generated.isEmpty() ? List.of(Generated.values()) : generated) {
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

    static List<WorkloadRequest> read(Path trace, int limit) throws SetupException {
        try {
            return MooncakeTrace.read(trace, limit);
        } catch (TraceException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        }
    }

    private Choice source(IntFunction<Workload> streamed, int ttftSeconds) {
        return new Choice(
                engines -> unstreamed ? streamed.apply(engines).withoutStreaming() : streamed.apply(engines),
                Duration.ofSeconds(ttftSeconds));
    }
}
