package io.epp.server.pool;

import io.epp.datastore.Clock;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.config.Config;
import io.epp.scheduling.plugins.prefix.PrecisePrefixCacheProducer;
import io.epp.server.support.SetupException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Loads configs as a server with the same settings would, but starts nothing and asks no cluster. */
public final class ConfigCheck {
    /** The name of no pool, under which the config that a fleet's pools share is loaded. */
    private static final String COMMON = "";

    private ConfigCheck() {}

    /** Gives each config by its source. It throws unless a new server could start on them and a running one reload them. */
    public static Map<String, Config> all(PoolSettings settings) throws SetupException {
        var unused = settings.discovery().cluster().source();
        boolean isFleet = settings.discovery().namesPools();
        List<PoolSettings> pools = isFleet
                ? Stream.concat(Stream.of(COMMON), poolsWithOwnConfig(settings).stream())
                        .map(settings::forPool)
                        .toList()
                : List.of(settings);
        Map<String, Config> configs = new LinkedHashMap<>();
        for (PoolSettings pool : pools) {
            try (var source = new ConfigSource(pool, pool.config()::indexBytes, Clock.SYSTEM)) {
                Config config = source.loadAsChange();
                requireUsable(config, pool);
                configs.put(source.name(), config);
            } catch (InvalidDocumentException e) {
                throw SetupException.usage(String.valueOf(e.getMessage()));
            }
        }
        return configs;
    }

    /** A fault that every pool of a fleet would have stops the start, as it does with one pool. */
    static void common(PoolSettings fleet, Clock clock) throws SetupException {
        PoolSettings pool = fleet.forPool(COMMON);
        try (var source = new ConfigSource(pool, pool.config()::indexBytes, clock)) {
            requireUsable(source.current(), pool);
            source.keepAsLastGood();
        } catch (InvalidDocumentException e) {
            throw SetupException.usage(String.valueOf(e.getMessage()));
        }
    }

    private static void requireUsable(Config config, PoolSettings pool) throws SetupException {
        pool.scraping().over(config.metricsSource(), config.metricsExtractor());
        if (pool.name().equals(COMMON)
                && config.policy().ofKind(PrecisePrefixCacheProducer.class).stream()
                        .anyMatch(index -> index.plugin().subscription().bindEndpoint() != null)) {
            throw SetupException.usage(
                    "the config that all pools share listens for KV events on a zmqEndpoint, which only one pool could bind; let the picker connect to the engines, or give each pool its own port in --config-dir");
        }
    }

    private static List<String> poolsWithOwnConfig(PoolSettings settings) throws SetupException {
        Path folder = settings.config().folder();
        if (folder == null) {
            return List.of();
        }
        try (Stream<Path> files = Files.list(folder)) {
            return files.map(file -> file.getFileName().toString())
                    .filter(name -> name.endsWith(".yaml"))
                    .map(name -> name.replaceFirst("\\.yaml$", ""))
                    .sorted()
                    .toList();
        } catch (IOException e) {
            throw SetupException.usage("--config-dir: cannot read " + folder + ": " + e);
        }
    }
}
