package io.epp.server.cli.sim;

import io.epp.server.support.SetupException;
import io.epp.sim.engine.EngineModel;
import java.util.Locale;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that choose a simulated engine's constants. */
final class EngineOptions {
    @Option(names = "--engine-model", paramLabel = "SIZE", description = "8b (default; one H100) or 32b (two H100s).")
    private String preset = "8b";

    @Option(names = "--kv-tokens", paramLabel = "N", description = "Each rank's KV cache. Default: the model's.")
    private @Nullable Integer kvTokens;

    @Option(
            names = "--cpu-tokens",
            paramLabel = "N",
            description = "Each rank's host memory for the blocks that its KV cache evicts. Default: none.")
    private int cpuTokens;

    @Option(
            names = "--max-model-len",
            paramLabel = "N",
            description = "The longest prompt plus answer. Default: 131072.")
    private @Nullable Integer maxModelTokens;

    @Option(names = "--step-tokens", paramLabel = "N", description = "The most tokens in one step. Default: 8192.")
    private @Nullable Integer stepTokens;

    @Option(names = "--max-sequences", paramLabel = "N", description = "The most requests in one step. Default: 256.")
    private @Nullable Integer maxSequences;

    @Option(
            names = "--step-nanos",
            split = ",",
            paramLabel = "A,B,C,D",
            hideParamSyntax = true,
            description =
                    "A step's time: fixed, per batch token, per context token, and per pair of prefill and context tokens. Default: the model's.")
    private double @Nullable [] stepNanos;

    EngineModel model() throws SetupException {
        EngineModel base = switch (preset.toLowerCase(Locale.ROOT)) {
            case "8b" -> EngineModel.DENSE_8B;
            case "32b" -> EngineModel.DENSE_32B;
            default -> throw SetupException.usage("--engine-model must be 8b or 32b, got " + preset);
        };
        double[] times = stepNanos != null
                ? stepNanos
                : new double[] {
                    base.stepNanos(), base.batchTokenNanos(), base.contextTokenNanos(), base.attentionNanos()
                };
        if (times.length != 4) {
            throw SetupException.usage("--step-nanos takes four numbers, such as 6500000,27000,50,1");
        }
        try {
            return new EngineModel(
                    times[0],
                    times[1],
                    times[2],
                    times[3],
                    Objects.requireNonNullElse(kvTokens, base.kvTokens()),
                    cpuTokens,
                    Objects.requireNonNullElse(maxModelTokens, base.maxModelTokens()),
                    Objects.requireNonNullElse(stepTokens, base.maxStepTokens()),
                    Objects.requireNonNullElse(maxSequences, base.maxSequences()));
        } catch (IllegalArgumentException e) {
            throw SetupException.usage("in the engine's constants: " + e.getMessage());
        }
    }
}
