package io.epp.server.cli;

import io.epp.scheduling.api.Latency;
import io.epp.scheduling.health.HealthMonitor;
import io.epp.server.cli.support.Flags;
import io.epp.server.pool.ConfigSettings;
import io.epp.server.pool.PoolSettings;
import io.epp.server.support.SetupException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flags that choose and tune the policy. */
final class SchedulingOptions {
    @Option(
            names = "--config-file",
            paramLabel = "FILE",
            description = "An EndpointPickerConfig, which is watched. Default: the built-in policy.")
    @Nullable
    Path configFile;

    @Option(names = "--config-text", paramLabel = "YAML", description = "The same, as text.")
    @Nullable
    String configText;

    @Option(
            names = "--config-optional",
            description = "While the --config-file is absent, run --config-text or the built-in policy.")
    private boolean configIsOptional;

    @Option(
            names = "--last-good-config-dir",
            paramLabel = "DIR",
            description =
                    "Keep the config in use here, so that a restart survives a bad file. It must last no longer than the pod.")
    private @Nullable Path lastGoodDir;

    @Option(
            names = "--config-dir",
            paramLabel = "DIR",
            description = "A pool that has a NAME.yaml here runs that config instead. It is watched.")
    private @Nullable Path configDir;

    @Option(
            names = "--slo-tpot",
            paramLabel = "DURATION",
            description = "The target for the mean time between tokens, unless a request has its own. Default: none.")
    private @Nullable Duration tpotTarget;

    @Option(names = "--slo-ttft", paramLabel = "DURATION", description = "Likewise for the time to the first token.")
    private @Nullable Duration ttftTarget;

    @Option(
            names = "--session-gate",
            description = "Hold new agent sessions while those under way fill the engines' caches.")
    private boolean gatesSessions;

    @Option(
            names = "--feature-gates",
            split = ",",
            paramLabel = "NAME[=BOOL]",
            description = "Override the config's featureGates, such as flowControl.")
    private List<String> featureGates = new ArrayList<>();

    @Option(
            names = "--warm-up-period",
            paramLabel = "DURATION",
            description = "In which an endpoint that joins a busy pool grows to its full share. Default: 30s.")
    Duration warmUp = PoolSettings.DEFAULT_SLOW_START;

    @Option(
            names = "--stall-timeout",
            paramLabel = "DURATION",
            description = "For which an engine may keep requests waiting with no progress. Default: 10s.")
    Duration stallTimeout = HealthMonitor.DEFAULT_STALL_TIMEOUT;

    void validate() throws SetupException {
        if (configDir != null && !Files.isDirectory(configDir)) {
            throw SetupException.usage("--config-dir: " + configDir + " is no folder");
        }
        Flags.requireRange("--warm-up-period, in s,", warmUp.toSeconds(), 0, 86_400);
        Flags.requireRange("--stall-timeout, in s,", stallTimeout.toSeconds(), 1, 86_400);
        if (configIsOptional && configFile == null) {
            throw SetupException.usage("--config-optional needs --config-file");
        }
        if (configFile != null && configText != null && !configIsOptional) {
            throw SetupException.usage("give --config-file or --config-text, not both");
        }
    }

    Latency targets() throws SetupException {
        return new Latency(seconds("--slo-ttft", ttftTarget), seconds("--slo-tpot", tpotTarget));
    }

    ConfigSettings config(@Nullable Path pluginDir, long indexBytes, Map<String, String> environment) {
        return new ConfigSettings(
                configFile,
                configIsOptional,
                configText,
                configDir,
                lastGoodDir,
                pluginDir,
                indexBytes,
                environment,
                gatesSessions,
                featureGates);
    }

    List<String> notices() {
        boolean hasFile = configFile != null && Files.exists(configFile);
        return ttftTarget != null && tpotTarget == null && !hasFile && configText == null
                ? List.of(
                        "--slo-ttft changes no routing without --slo-tpot, except for requests that have a TPOT target of their own")
                : List.of();
    }

    private static double seconds(String flag, @Nullable Duration target) throws SetupException {
        if (target == null) {
            return Double.NaN;
        }
        Flags.requireRange(flag + ", in ms,", target.toMillis(), 1, Integer.MAX_VALUE);
        return (double) target.toNanos() / 1e9;
    }
}
