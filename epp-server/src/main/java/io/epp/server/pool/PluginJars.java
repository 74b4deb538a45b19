package io.epp.server.pool;

import io.epp.scheduling.api.PluginProvider;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.scheduling.config.legacy.Environment;
import io.epp.server.support.SetupException;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.NotDirectoryException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import java.util.function.Function;
import java.util.function.LongSupplier;
import java.util.jar.JarFile;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Loads third-party plugins from a folder of jars. */
public final class PluginJars {
    private PluginJars() {}

    /** With no folder, the loader knows the built-in plugins alone. */
    public static ConfigLoader newLoader(@Nullable Path folder, LongSupplier indexBytes, Environment environment)
            throws SetupException {
        return load(folder, types -> new ConfigLoader(indexBytes, environment, types));
    }

    /** The types in the folder's jars; none if there is no folder. */
    public static List<PluginType<?>> typesOf(@Nullable Path folder) throws SetupException {
        return load(folder, types -> types);
    }

    /** Whatever goes wrong in using the types is blamed on the folder too. */
    private static <T> T load(@Nullable Path folder, Function<List<PluginType<?>>, T> use) throws SetupException {
        try {
            return use.apply(folder == null ? List.of() : typesIn(folder));
        } catch (NoSuchFileException | NotDirectoryException e) {
            throw SetupException.usage("--plugin-dir: " + folder + " is no folder");
        } catch (IOException | ServiceConfigurationError | LinkageError | RuntimeException e) {
            throw SetupException.usage("--plugin-dir: cannot load the plugins in " + folder + ": " + e
                    + (e.getCause() == null ? "" : " (" + e.getCause() + ")"));
        }
    }

    /** The jars share one class loader, so a plugin's libraries can lie beside it. */
    private static List<PluginType<?>> typesIn(Path folder) throws IOException, SetupException {
        List<URL> jars = new ArrayList<>();
        try (Stream<Path> files = Files.list(folder)) {
            for (Path jar : files.filter(file -> file.toString().endsWith(".jar"))
                    .sorted()
                    .toList()) {
                requireReadable(jar);
                jars.add(jar.toUri().toURL());
            }
        }
        var loader = new URLClassLoader(jars.toArray(URL[]::new), PluginProvider.class.getClassLoader());
        List<PluginType<?>> types = ServiceLoader.load(PluginProvider.class, loader).stream()
                .filter(provider -> loader.equals(provider.type().getClassLoader()))
                .flatMap(provider -> provider.get().types().stream())
                .toList();
        if (types.isEmpty()) {
            throw SetupException.usage("--plugin-dir: no jar in " + folder + " names a provider in META-INF/services/"
                    + PluginProvider.class.getName());
        }
        return types;
    }

    /** A class loader passes over a broken jar in silence. */
    private static void requireReadable(Path jar) throws SetupException {
        try {
            new JarFile(jar.toFile()).close();
        } catch (IOException e) {
            throw SetupException.usage("--plugin-dir: cannot read " + jar + ": " + e.getMessage());
        }
    }
}
