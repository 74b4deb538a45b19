package io.epp.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.epp.datastore.Clock;
import io.epp.server.log.Logging;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.Objects;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.UnmatchedArgumentException;

/** The {@code epp} command. Without a subcommand it serves. */
@Command(
        name = "epp",
        abbreviateSynopsis = true,
        description = "An Endpoint Picker: tells Envoy which model server and rank gets each request.",
        mixinStandardHelpOptions = true,
        sortOptions = false,
        commandListHeading = "%nCommands:%n",
        scope = ScopeType.INHERIT,
        subcommands = {
            DemoCommand.class,
            DoctorCommand.class,
            CheckConfigCommand.class,
            SidecarCommand.class,
            EngineCommand.class,
            ReplayCommand.class,
            LoadCommand.class
        })
public final class Main implements Callable<Integer> {
    @Mixin
    final ServerOptions options = new ServerOptions();

    Main() {}

    public static void main(String[] arguments) {
        Logging.configure(Logging.WARNINGS_ONLY);
        // Under the C locale, as in most containers, names would otherwise print as question marks.
        CommandLine commandLine = commandLine()
                .setOut(new PrintWriter(System.out, true, UTF_8))
                .setErr(new PrintWriter(System.err, true, UTF_8));
        System.exit(commandLine.execute(GoFlags.normalize(arguments, commandLine.getCommandSpec())));
    }

    static CommandLine commandLine() {
        var main = new Main();
        var commandLine = new CommandLine(main);
        main.options.addGroupsTo(commandLine.getCommandSpec());
        for (CommandLine subcommand : commandLine.getSubcommands().values()) {
            if (subcommand.getCommand() instanceof FlagGroups grouped) {
                grouped.addGroupsTo(subcommand.getCommandSpec());
            }
        }
        configure(commandLine);
        commandLine.getCommandSpec().version("epp " + version());
        return commandLine.setExecutionStrategy(parsed -> {
            if (parsed.hasSubcommand() && !parsed.matchedOptions().isEmpty() && !parsed.isUsageHelpRequested()) {
                throw new ParameterException(
                        parsed.subcommand().commandSpec().commandLine(),
                        "a command's flags go after its name; "
                                + parsed.matchedOptions().get(0).longestName() + " came before it");
            }
            return new CommandLine.RunLast().execute(parsed);
        });
    }

    private static void configure(CommandLine commandLine) {
        commandLine
                .registerConverter(Duration.class, new Converters.Durations())
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setOverwrittenOptionsAllowed(true)
                .setExpandAtFiles(false)
                // A pool or a namespace may be called "demo".
                .setAllowSubcommandsAsOptionParameters(true)
                .setUsageHelpWidth(110)
                .setUsageHelpLongOptionsMaxWidth(36)
                .setParameterExceptionHandler((e, arguments) -> reportUsage(e))
                .setExecutionExceptionHandler((e, command, parsed) -> {
                    if (e instanceof CommandException known) {
                        command.getErr().println("epp: " + known.getMessage());
                        return known.exitStatus();
                    }
                    throw e;
                });
    }

    static String version() {
        return Objects.requireNonNullElse(Main.class.getPackage().getImplementationVersion(), "unpackaged");
    }

    private static int reportUsage(ParameterException e) {
        PrintWriter err = e.getCommandLine().getErr();
        err.println("epp: " + e.getMessage());
        UnmatchedArgumentException.printSuggestions(e, err);
        err.println("See \"" + e.getCommandLine().getCommandSpec().qualifiedName() + " --help\".");
        return CommandException.WRONG_USAGE;
    }

    @Override
    public Integer call() throws CommandException, InterruptedException {
        Logging.configure(options.verbosity());
        WarmUp.start();
        var server = new PickerServer(options, Clock.SYSTEM, new SplittableRandom());
        return runUntilSignalled(() -> {
            try (server) {
                server.drain();
            }
        });
    }

    /** Never returns: SIGTERM or Ctrl-C closes the resource and ends the process with status 0. */
    static int runUntilSignalled(AutoCloseable resource) throws InterruptedException {
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                resource.close();
            } catch (Exception e) {
                LoggerFactory.getLogger(Main.class).warn("the shutdown was cut short", e);
            }
            // The JVM's own status would be 143, which Kubernetes shows as an error.
            Runtime.getRuntime().halt(0);
        }));
        Thread.currentThread().join();
        return 0;
    }
}
