package io.epp.server.pool;

import io.epp.datastore.Clock;
import io.epp.datastore.support.FileWatch;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.datastore.support.Tally;
import io.epp.datastore.support.Truncation;
import io.epp.datastore.support.YamlReader;
import io.epp.scheduling.config.Config;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.scheduling.config.KeptState;
import io.epp.scheduling.config.legacy.Environment;
import io.epp.scheduling.config.legacy.LegacyEnvConfig;
import io.epp.scheduling.plugins.session.SessionGate;
import io.epp.server.metrics.Metrics;
import io.epp.server.support.SetupException;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Loads a pool's config from wherever its settings say, and follows its file. */
final class ConfigSource implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ConfigSource.class);

    /** How a reload ended. */
    enum Reload {
        APPLIED,
        REFUSED
    }

    /** Puts a config to work, or throws having changed nothing. */
    interface Applier {
        void apply(Config next) throws SetupException;
    }

    private final ConfigLoader loader;
    private final Clock clock;
    private final @Nullable Path file;
    private final @Nullable FileWatch watch;
    private final Tally<Reload> reloads = new Tally<>(Reload.class);
    private final List<String> unusedVariables;
    private String text;
    private volatile Config current;
    private volatile boolean fileIsRefused;

    ConfigSource(ConfigSettings settings, KvEventSettings kvEvents, Clock clock)
            throws SetupException, InvalidDocumentException {
        this.clock = clock;
        var environment = new Environment(settings.environment());
        loader = PluginJars.newLoader(settings.pluginDir(), settings.indexBytes(), environment);
        file = settings.file();
        watch = file == null ? null : new FileWatch(List.of(file));
        String source;
        if (file != null) {
            source = file.toString();
            text = YamlReader.textOf(file);
        } else if (settings.text() != null) {
            source = "--config-text";
            text = settings.text();
        } else {
            Optional<String> switches = LegacyEnvConfig.textOf(environment, kvEvents.wantsIndex());
            source = switches.isPresent() ? "the config made from environment variables" : "the default config";
            text = switches.orElseGet(() -> settings.gatesSessions()
                    ? ConfigLoader.withSessionGate(kvEvents.defaultConfig())
                    : kvEvents.defaultConfig());
        }
        current = loader.load(source, text);
        if (settings.gatesSessions()
                && current.policy().ofKind(SessionGate.class).isEmpty()) {
            throw SetupException.usage(
                    "--session-gate changes only the built-in policy; add \"- type: session-gate\" to the plugins of "
                            + source);
        }
        announce(current);
        unusedVariables = environment.unused();
    }

    Config current() {
        return current;
    }

    /** Names the variables of the Go pickers that are set but that the config did not read. */
    List<String> notices() {
        return IgnoredVariables.notices(unusedVariables);
    }

    void follow(Metrics metrics, Applier applier) {
        metrics.counter("epp_config_reloads_total", "Changes to the config file", "result", Reload.class, reloads::of);
        metrics.gauge(
                "epp_config_refused", "1 while the config file is not the one in use", () -> fileIsRefused ? 1 : 0);
        Path watched = file;
        if (watch != null && watched != null) {
            watch.start(() -> reload(watched, applier));
            watch.repeat(() -> current.kept().expire(clock.nanos()));
        }
    }

    private void reload(Path watched, Applier applier) {
        try {
            String changed = YamlReader.textOf(watched);
            if (!changed.equals(text)) {
                Truncation.refuseIfCutInLine(watched, text, changed);
                Config next = loader.load(watched.toString(), changed, current);
                if (!Objects.equals(next.discovery(), current.discovery())) {
                    throw SetupException.usage("it changes where the endpoints come from, which needs a restart");
                }
                applier.apply(next);
                next.kept().takeOver(clock.nanos());
                if (Truncation.lacksEnd(text, changed)) {
                    LOG.warn(
                            "{} has lost its last lines, and what is left is applied; if it was cut short, restore it within {} minutes, after which indexes that it does not claim are dropped",
                            watched,
                            KeptState.GRACE.toMinutes());
                }
                current = next;
                text = changed;
                announce(next);
                reloads.add(Reload.APPLIED);
            }
            fileIsRefused = false;
        } catch (InvalidDocumentException | SetupException e) {
            LOG.error("the changed config is refused, and the last good one keeps serving: {}", e.getMessage());
            fileIsRefused = true;
            reloads.add(Reload.REFUSED);
        }
    }

    private static void announce(Config config) {
        config.warnings().forEach(LOG::warn);
        LOG.atInfo().addKeyValue("config", config.effective()).log("effective config");
    }

    @Override
    public void close() {
        if (watch != null) {
            watch.close();
        }
    }
}
