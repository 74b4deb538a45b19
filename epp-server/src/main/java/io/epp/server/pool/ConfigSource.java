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
import io.epp.server.log.Logging;
import io.epp.server.metrics.Metrics;
import io.epp.server.support.SetupException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.LongSupplier;
import java.util.stream.Stream;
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
    private final boolean needsSessionGate;
    private final LastGoodConfig lastGood;
    private final boolean isRestored;

    /** The first of these that exists is the config. */
    private final List<Path> files;

    /** The config if there is no such file; null if the last one must exist. */
    private final @Nullable ConfigDocument fallback;

    private final @Nullable FileWatch watch;
    private final Tally<Reload> reloads = new Tally<>(Reload.class);
    private final List<String> unusedVariables;
    private ConfigDocument document;
    private boolean isClosed;
    private volatile Config current;
    private volatile boolean fileIsRefused;

    ConfigSource(PoolSettings pool, LongSupplier indexBytes, Clock clock)
            throws SetupException, InvalidDocumentException {
        this.clock = clock;
        ConfigSettings settings = pool.config();
        var environment = new Environment(settings.environment());
        loader = PluginJars.newLoader(settings.pluginDir(), indexBytes, environment);
        loader.overrideGates(settings.featureGates()).forEach(LOG::warn);
        Path own = settings.folder() == null ? null : settings.folder().resolve(pool.name() + ".yaml");
        files = Stream.of(own, settings.file()).filter(Objects::nonNull).toList();
        watch = files.isEmpty() ? null : new FileWatch(files);
        fallback = settings.file() == null || settings.fileIsOptional()
                ? withoutFile(settings, pool.kvEvents(), environment)
                : null;
        needsSessionGate = settings.gatesSessions();
        lastGood = new LastGoodConfig(settings.lastGoodFolder(), pool.name());
        ConfigDocument kept = lastGood.read();
        // After a restart, whatever the file holds now is a change to that copy, which follow() applies or refuses.
        Config restored = kept == null ? null : loadKept(kept);
        isRestored = restored != null;
        document = kept != null && isRestored ? kept : read();
        current = restored != null ? restored : load(document, null);
        announce(current);
        unusedVariables = environment.unused();
    }

    /** Null if the copy no longer loads, as when a plugin that it names has gone. */
    private @Nullable Config loadKept(ConfigDocument kept) {
        try {
            return load(kept, null);
        } catch (InvalidDocumentException | SetupException e) {
            LOG.warn(
                    "the copy of the last good config no longer loads, so the picker starts without it: {}",
                    e.getMessage());
            return null;
        }
    }

    private static ConfigDocument withoutFile(
            ConfigSettings settings, KvEventSettings kvEvents, Environment environment)
            throws InvalidDocumentException {
        if (settings.text() != null) {
            return new ConfigDocument("--config-text", settings.text());
        }
        String shipped = settings.gatesSessions()
                ? ConfigLoader.withSessionGate(kvEvents.defaultConfig())
                : kvEvents.defaultConfig();
        return LegacyEnvConfig.textOf(environment, kvEvents.wantsIndex())
                .map(text -> new ConfigDocument("the config made from environment variables", text))
                .orElse(new ConfigDocument("the default config", shipped));
    }

    private ConfigDocument read() throws InvalidDocumentException {
        Optional<Path> present = files.stream().filter(Files::exists).findFirst();
        if (present.isEmpty() && fallback != null) {
            return fallback;
        }
        Path file = present.orElse(files.get(files.size() - 1));
        return new ConfigDocument(file.toString(), YamlReader.textOf(file));
    }

    private Config load(ConfigDocument next, @Nullable Config previous)
            throws SetupException, InvalidDocumentException {
        Config config = loader.load(next.source(), next.text(), previous);
        if (needsSessionGate && config.policy().ofKind(SessionGate.class).isEmpty()) {
            throw SetupException.usage(
                    "--session-gate changes only the built-in policy; add \"- type: session-gate\" to the plugins of "
                            + next.source());
        }
        return config;
    }

    /** Loads the config again by the rules for a reload, which are stricter than those for a start. */
    synchronized Config loadAsChange() throws SetupException, InvalidDocumentException {
        document = read();
        return document.equals(fallback) ? load(document, null) : load(document, current);
    }

    Config current() {
        return current;
    }

    /** What messages call the config in use. */
    synchronized String name() {
        return document.source();
    }

    synchronized void keepAsLastGood() {
        lastGood.write(document);
    }

    /** Names the variables of the Go pickers that are set but that the config did not read. */
    List<String> notices() {
        return IgnoredVariables.notices(unusedVariables);
    }

    void follow(Metrics metrics, Applier applier) {
        metrics.counter("epp_config_reloads_total", "Changes to the config file", "result", Reload.class, reloads::of);
        metrics.gauge(
                "epp_config_refused", "1 while the config file is not the one in use", () -> fileIsRefused ? 1 : 0);
        keepAsLastGood();
        if (isRestored) {
            reload(applier);
        }
        if (watch != null) {
            watch.start(Logging.withPresentPool(() -> reload(applier)));
            watch.repeat(() -> current.kept().expire(clock.nanos()));
        }
    }

    private synchronized void reload(Applier applier) {
        if (isClosed) {
            return;
        }
        try {
            ConfigDocument changed = read();
            if (!changed.equals(document)) {
                String before = changed.source().equals(document.source()) ? document.text() : "";
                Truncation.refuseIfCutInLine(Path.of(changed.source()), before, changed.text());
                Config next = load(changed, current);
                if (!Objects.equals(next.discovery(), current.discovery())) {
                    throw SetupException.usage("it changes where the endpoints come from, which needs a restart");
                }
                applier.apply(next);
                next.kept().takeOver(clock.nanos());
                if (Truncation.lacksEnd(before, changed.text())) {
                    LOG.warn(
                            "{} has lost its last lines, and what is left is applied; if it was cut short, restore it within {} minutes, after which indexes that it does not claim are dropped",
                            changed.source(),
                            KeptState.GRACE.toMinutes());
                }
                current = next;
                document = changed;
                keepAsLastGood();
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

    /** Waits for a reload that is under way, which could otherwise start inputs that nothing stops. */
    @Override
    public synchronized void close() {
        isClosed = true;
        if (watch != null) {
            watch.close();
        }
    }
}
