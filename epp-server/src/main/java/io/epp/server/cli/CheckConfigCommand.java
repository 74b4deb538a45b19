package io.epp.server.cli;

import io.epp.datastore.support.Findings;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.datastore.support.YamlNode;
import io.epp.datastore.support.YamlReader;
import io.epp.scheduling.config.Config;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.scheduling.config.legacy.Environment;
import io.epp.server.pool.ConfigCheck;
import io.epp.server.pool.PluginJars;
import io.epp.server.pool.ScrapeOverrides;
import io.epp.server.process.ServerSettings;
import io.epp.server.support.SetupException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Stack;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.IParameterConsumer;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** {@code epp check-config}. */
@Command(
        name = "check-config",
        description = "Checks EndpointPickerConfigs offline, and prints them with their defaults.")
final class CheckConfigCommand implements Callable<Integer> {
    private static final String KIND = "EndpointPickerConfig";

    @Parameters(
            arity = "0..*",
            paramLabel = "FILE",
            description = "A config, or manifests with ConfigMaps that hold some.")
    private List<Path> files = new ArrayList<>();

    @Option(
            names = "--server",
            paramLabel = "FLAG",
            parameterConsumer = AllThatFollow.class,
            description = "All that follows are a server's flags. Check them, and the configs that they name.")
    private List<String> serverFlags = new ArrayList<>();

    @Mixin
    private final PluginOptions plugins = new PluginOptions();

    @Spec
    @SuppressWarnings("NullAway.Init")
    private CommandSpec spec;

    /** Takes the remaining arguments as they are, although they look like this command's own flags. */
    static final class AllThatFollow implements IParameterConsumer {
        @Override
        public void consumeParameters(Stack<String> arguments, ArgSpec option, CommandSpec command) {
            List<String> values = new ArrayList<>();
            while (!arguments.isEmpty()) {
                values.add(arguments.pop());
            }
            option.setValue(values);
        }
    }

    @Override
    public Integer call() throws SetupException {
        if (files.isEmpty() == serverFlags.isEmpty()) {
            throw SetupException.usage("check-config takes either files, or --server and the server's flags");
        }
        return (files.isEmpty() ? serverPasses() : filesPass()) ? 0 : SetupException.WRONG_USAGE;
    }

    private boolean serverPasses() {
        if (plugins.folder != null) {
            return fail("--plugin-dir goes after --server, with the server's other flags");
        }
        try {
            ServerOptions options = ServerOptions.of(serverFlags.toArray(String[]::new));
            var unused = options.verbosity();
            ServerSettings settings = options.settings();
            settings.notices().forEach(this::warn);
            // Loading a pool's config has already logged its warnings.
            ConfigCheck.all(settings.pool()).forEach(this::print);
            return true;
        } catch (ParameterException | SetupException e) {
            return fail(String.valueOf(e.getMessage()));
        }
    }

    private boolean filesPass() throws SetupException {
        ConfigLoader loader = PluginJars.newLoader(plugins.folder, () -> Long.MAX_VALUE, new Environment(Map.of()));
        boolean allPassed = true;
        for (Path file : files) {
            try {
                for (Map.Entry<String, String> config : configsIn(file)) {
                    allPassed &= passes(loader, config.getKey(), config.getValue());
                }
            } catch (InvalidDocumentException e) {
                allPassed = fail(String.valueOf(e.getMessage()));
            }
        }
        return allPassed;
    }

    private boolean passes(ConfigLoader loader, String source, String text) {
        try {
            Config config = loader.load(source, text);
            ScrapeOverrides.NONE.over(config.metricsSource(), config.metricsExtractor());
            config.warnings().forEach(this::warn);
            print(source, config);
            return true;
        } catch (InvalidDocumentException e) {
            return fail(String.valueOf(e.getMessage()));
        } catch (SetupException e) {
            return fail(source + ": " + e.getMessage());
        }
    }

    private void print(String source, Config config) {
        PrintWriter out = spec.commandLine().getOut();
        out.print("---\n# " + source.replaceAll("\\R", " ") + " is valid\n" + config.effectiveFile());
        out.flush();
    }

    private void warn(String warning) {
        spec.commandLine().getErr().println("warning: " + warning);
    }

    private boolean fail(String errors) {
        errors.lines().forEach(line -> spec.commandLine().getErr().println("error: " + line));
        return false;
    }

    /** By the name to report each under. Each is padded so that its lines are counted as the file's. */
    private static List<Map.Entry<String, String>> configsIn(Path file) throws InvalidDocumentException {
        String text = YamlReader.textOf(file);
        List<YamlNode> maps = YamlReader.readAll(text, new Findings(file.toString())).stream()
                .flatMap(object ->
                        Objects.requireNonNullElse(object.field("items").asList(), List.of(object)).stream())
                .filter(object -> "ConfigMap".equals(object.field("kind").asText()))
                .toList();
        if (maps.isEmpty()) {
            return List.of(Map.entry(file.toString(), text));
        }
        List<String> lines = text.lines().toList();
        List<Map.Entry<String, String>> configs = new ArrayList<>();
        for (YamlNode map : maps) {
            Objects.requireNonNullElse(map.field("data").asMap(), Map.<String, YamlNode>of())
                    .forEach((key, value) -> {
                        String config = Objects.requireNonNullElse(value.asText(), "");
                        // A quoted value has all its lines on one of the file's.
                        boolean isBlock = value.line() <= lines.size()
                                && lines.get(value.line() - 1).matches(".*:\\s+(&\\S+\\s+)?\\|.*");
                        if (config.contains(KIND) || config.contains("schedulingProfiles")) {
                            configs.add(Map.entry(
                                    file + " ("
                                            + Objects.requireNonNullElse(
                                                    map.field("metadata")
                                                            .field("name")
                                                            .asText(),
                                                    "")
                                            + "/" + key + ")",
                                    "\n".repeat(isBlock ? value.line() : 0) + config));
                        }
                    });
        }
        if (configs.isEmpty()) {
            throw new InvalidDocumentException(file + ": no ConfigMap in it holds an " + KIND);
        }
        return configs;
    }
}
