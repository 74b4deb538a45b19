package io.epp.server.cli.sim;

import io.epp.datastore.Address;
import io.epp.datastore.EngineMetrics;
import io.epp.scheduling.api.Prompt;
import io.epp.server.cli.support.EngineKey;
import io.epp.server.cli.support.Flags;
import io.epp.server.cli.support.ProgressLine;
import io.epp.server.support.SetupException;
import io.epp.sim.calibration.Calibration;
import io.epp.sim.calibration.CalibrationException;
import io.epp.sim.calibration.Fit;
import io.epp.sim.calibration.LiveEngine;
import io.epp.sim.engine.EngineModel;
import java.io.PrintWriter;
import java.math.BigDecimal;
import java.math.MathContext;
import java.time.Duration;
import java.util.Locale;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;

/** {@code epp calibrate}. Only the flags go to standard output, so that a shell can pass them on. */
@Command(name = "calibrate", description = "Measures one idle engine, and prints the replay's flags for it.")
public final class CalibrateCommand implements Callable<Integer> {
    private static final EngineModel USUAL = EngineModel.DENSE_8B;
    private static final double POOR_FIT = 0.2;

    @Option(names = "--port", paramLabel = "PORT", description = "The engine's, on 127.0.0.1. Default: 8000.")
    private int port = 8000;

    @Option(
            names = "--step-tokens",
            paramLabel = "N",
            description = "The engine's --max-num-batched-tokens, which it does not report. Default: 8192.")
    private int stepTokens = USUAL.maxStepTokens();

    @Option(names = "--max-sequences", paramLabel = "N", description = "Likewise its --max-num-seqs. Default: 256.")
    private int maxSequences = USUAL.maxSequences();

    @Option(
            names = "--kv-tokens",
            paramLabel = "N",
            description = "One rank's KV cache. Default: what its metrics say.")
    private @Nullable Integer kvTokens;

    @Option(
            names = "--max-prompt-tokens",
            paramLabel = "N",
            description = "The longest prompt to send. Default: 16384.")
    private int maxPromptTokens = 16_384;

    @Option(names = "--time-limit", paramLabel = "DURATION", description = "For the whole run. Default: 2m.")
    private Duration timeLimit = Duration.ofMinutes(2);

    @Spec
    @SuppressWarnings("NullAway.Init")
    private CommandSpec spec;

    @Override
    public Integer call() throws SetupException, InterruptedException {
        validate();
        String key = EngineKey.from(System.getenv());
        PrintWriter err = spec.commandLine().getErr();
        Calibration calibration;
        try (var progress = new ProgressLine(err)) {
            var engine = new LiveEngine(new Address("127.0.0.1", port), key, timeLimit, new SplittableRandom());
            EngineMetrics metrics = engine.metrics();
            if (metrics.waiting() > 0 || metrics.running() > 0) {
                err.println("epp: the engine is serving other requests, so it will seem slower than it is");
            }
            calibration = Calibration.of(engine, sizes(engine, metrics), maxPromptTokens, progress::show);
        } catch (CalibrationException e) {
            throw SetupException.failure(String.valueOf(e.getMessage()));
        }
        describe(calibration, err);
        spec.commandLine().getOut().println(flags(calibration.fit().model()));
        return 0;
    }

    private void validate() throws SetupException {
        Flags.requireRange("--port", port, 1, 65_535);
        Flags.requireRange("--max-sequences", maxSequences, 1, Integer.MAX_VALUE);
        Flags.requireRange("--step-tokens", stepTokens, maxSequences, Integer.MAX_VALUE);
        Flags.requireRange("--max-prompt-tokens", maxPromptTokens, Calibration.MIN_PROMPT_TOKENS, 1 << 20);
        Flags.requireRange("--time-limit, in s,", timeLimit.toSeconds(), 1, 3600);
        if (kvTokens != null) {
            Flags.requireRange("--kv-tokens", kvTokens, Prompt.BLOCK_TOKENS, Integer.MAX_VALUE);
        }
    }

    private EngineModel sizes(LiveEngine engine, EngineMetrics metrics) throws SetupException {
        if (kvTokens == null && Double.isNaN(metrics.cacheTokens())) {
            throw SetupException.usage(
                    "the engine's /metrics does not give the size of its KV cache; pass --kv-tokens");
        }
        try {
            return new EngineModel(
                    1,
                    0,
                    0,
                    0,
                    kvTokens != null ? kvTokens : (int) metrics.cacheTokens(),
                    metrics.offloadTokens() >= Prompt.BLOCK_TOKENS ? (int) metrics.offloadTokens() : 0,
                    engine.maxModelTokens(USUAL.maxModelTokens()),
                    stepTokens,
                    maxSequences);
        } catch (IllegalArgumentException e) {
            throw SetupException.failure("in the sizes that the engine reports: " + e.getMessage());
        }
    }

    private static void describe(Calibration calibration, PrintWriter err) {
        Fit fit = calibration.fit();
        err.printf("Timed %d of %d batches. The fit's error:%n", calibration.batches(), calibration.plannedBatches());
        err.println("  time to the first token: " + percentages(fit.prefill()));
        err.println("  time for later tokens:   " + percentages(fit.decode()));
        err.printf(
                Locale.ROOT,
                "A request also spends %.1f ms outside the engine's steps, which a replay leaves out.%n",
                fit.requestNanos() / 1e6);
        if (Math.max(fit.prefill().mean(), fit.decode().mean()) > POOR_FIT) {
            err.println(
                    "epp: the fit is poor; check that the engine is idle, and that --step-tokens and --max-sequences are its own");
        }
    }

    private static String percentages(Fit.Miss miss) {
        return String.format(Locale.ROOT, "mean %.1f%%, worst %.1f%%", 100 * miss.mean(), 100 * miss.worst());
    }

    private static String flags(EngineModel model) {
        String times = DoubleStream.of(
                        model.stepNanos(), model.batchTokenNanos(), model.contextTokenNanos(), model.attentionNanos())
                .mapToObj(nanos -> BigDecimal.valueOf(nanos)
                        .round(new MathContext(3))
                        .stripTrailingZeros()
                        .toPlainString())
                .collect(Collectors.joining(","));
        return "--step-nanos " + times
                + " --kv-tokens " + model.kvTokens()
                + (model.cpuTokens() > 0 ? " --cpu-tokens " + model.cpuTokens() : "")
                + " --max-model-len " + model.maxModelTokens()
                + " --step-tokens " + model.maxStepTokens()
                + " --max-sequences " + model.maxSequences();
    }
}
