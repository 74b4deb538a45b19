package io.epp.server.cli;

import io.epp.datastore.support.Findings;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.datastore.support.YamlNode;
import io.epp.datastore.support.YamlReader;
import io.epp.scheduling.config.Config;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.scheduling.config.legacy.Environment;
import io.epp.server.pool.PluginJars;
import io.epp.server.pool.ScrapeOverrides;
import io.epp.server.support.SetupException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Parameters;
import picocli.CommandLine.Spec;

/** {@code epp check-config}. */
@Command(
        name = "check-config",
        description = "Checks EndpointPickerConfigs offline, and prints them with their defaults.")
final class CheckConfigCommand implements Callable<Integer> {
    private static final String KIND = "EndpointPickerConfig";

    @Parameters(
            arity = "1..*",
            paramLabel = "FILE",
            description = "A config, or manifests with ConfigMaps that hold some.")
    private List<Path> files = new ArrayList<>();

    @Mixin
    private final PluginOptions plugins = new PluginOptions();

    @Spec
    @SuppressWarnings("NullAway.Init")
    private CommandSpec spec;

    @Override
    public Integer call() throws SetupException {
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
        return allPassed ? 0 : SetupException.WRONG_USAGE;
    }

    private boolean passes(ConfigLoader loader, String source, String text) {
        try {
            Config config = loader.load(source, text);
            ScrapeOverrides.NONE.over(config.metricsSource(), config.metricsExtractor());
            config.warnings().forEach(warning -> spec.commandLine().getErr().println("warning: " + warning));
            spec.commandLine()
                    .getOut()
                    .print("---\n# " + source.replaceAll("\\R", " ") + " is valid\n" + config.effectiveFile());
            spec.commandLine().getOut().flush();
            return true;
        } catch (InvalidDocumentException e) {
            return fail(String.valueOf(e.getMessage()));
        } catch (SetupException e) {
            return fail(source + ": " + e.getMessage());
        }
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
