package io.epp.server;

import io.epp.datastore.Tally;
import io.epp.datastore.file.FileWatch;
import io.epp.datastore.yaml.InvalidDocumentException;
import io.epp.datastore.yaml.YamlReader;
import io.epp.scheduling.config.Config;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.scheduling.config.Environment;
import io.epp.scheduling.config.SwitchConfig;
import io.epp.server.metrics.Metrics;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Loads the server's config from wherever the flags say, and follows its file. */
final class ConfigSource implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(ConfigSource.class);

    /** How a reload ended. */
    enum Reload {
        APPLIED,
        REFUSED
    }

    /** Puts a config to work, or throws having changed nothing. */
    interface Applier {
        void apply(Config next) throws CommandException;
    }

    private final ConfigLoader loader;
    private final @Nullable Path file;
    private final @Nullable FileWatch watch;
    private final Tally<Reload> reloads = new Tally<>(Reload.class);
    private String text;
    private volatile Config current;
    private volatile boolean fileIsRefused;

    ConfigSource(ServerOptions options, Environment environment) throws CommandException, InvalidDocumentException {
        ServerOptions.Scheduling flags = options.scheduling;
        loader = options.plugins.newLoader(options.limits.index, environment);
        file = flags.configFile;
        watch = file == null ? null : new FileWatch(List.of(file));
        String source;
        if (file != null) {
            source = file.toString();
            text = YamlReader.textOf(file);
        } else if (flags.configText != null) {
            source = "--config-text";
            text = flags.configText;
        } else {
            Optional<String> switches = SwitchConfig.textOf(environment, options.kvEvents.wantsIndex());
            source = switches.isPresent() ? "the config made from environment variables" : "the default config";
            text = switches.orElseGet(options.kvEvents::defaultConfig);
        }
        current = loader.load(source, text);
        announce(current);
    }

    Config current() {
        return current;
    }

    void follow(Metrics metrics, Applier applier) {
        metrics.counter("epp_config_reloads_total", "Changes to the config file", "result", Reload.class, reloads::of);
        metrics.gauge(
                "epp_config_refused", "1 while the config file is not the one in use", () -> fileIsRefused ? 1 : 0);
        Path watched = file;
        if (watch != null && watched != null) {
            watch.start(() -> reload(watched, applier));
        }
    }

    private void reload(Path watched, Applier applier) {
        try {
            String changed = YamlReader.textOf(watched);
            if (!changed.equals(text)) {
                Config next = loader.load(watched.toString(), changed, current);
                if (!Objects.equals(next.discovery(), current.discovery())) {
                    throw CommandException.usage("it changes where the endpoints come from, which needs a restart");
                }
                applier.apply(next);
                next.kept().takeOver();
                current = next;
                text = changed;
                announce(next);
                reloads.add(Reload.APPLIED);
            }
            fileIsRefused = false;
        } catch (InvalidDocumentException | CommandException e) {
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
