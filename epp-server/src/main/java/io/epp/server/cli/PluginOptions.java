package io.epp.server.cli;

import java.nio.file.Path;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The flag for third-party plugins. */
final class PluginOptions {
    @Option(names = "--plugin-dir", paramLabel = "DIR", description = "Holds jars of further plugin types.")
    @Nullable
    Path folder;
}
