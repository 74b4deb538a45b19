package io.epp.server.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.epp.datastore.Clock;
import io.epp.server.cli.sim.CalibrateCommand;
import io.epp.server.cli.sim.DemoCommand;
import io.epp.server.cli.sim.EngineCommand;
import io.epp.server.cli.sim.LoadCommand;
import io.epp.server.cli.sim.ReplayCommand;
import io.epp.server.cli.support.Converters;
import io.epp.server.cli.support.FlagGroups;
import io.epp.server.cli.support.Signals;
import io.epp.server.log.Logging;
import io.epp.server.process.JitWarmUp;
import io.epp.server.process.PickerServer;
import io.epp.server.support.SetupException;
import io.epp.server.support.Version;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.SplittableRandom;
import java.util.concurrent.Callable;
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
            LoadCommand.class,
            CalibrateCommand.class
        })
public final class EppCommand implements Callable<Integer> {
    @Mixin
    final ServerOptions options = new ServerOptions();

    EppCommand() {}

    /** Gives the exit status. */
    public static int run(String[] arguments) {
        Logging.configure(Logging.WARNINGS_ONLY);
        // Under the C locale, as in most containers, names would otherwise print as question marks.
        CommandLine commandLine = commandLine()
                .setOut(new PrintWriter(System.out, true, UTF_8))
                .setErr(new PrintWriter(System.err, true, UTF_8));
        return commandLine.execute(GoFlags.normalize(arguments, commandLine.getCommandSpec()));
    }

    public static CommandLine commandLine() {
        var main = new EppCommand();
        var commandLine = new CommandLine(main);
        main.options.addGroupsTo(commandLine.getCommandSpec());
        for (CommandLine subcommand : commandLine.getSubcommands().values()) {
            if (subcommand.getCommand() instanceof FlagGroups grouped) {
                grouped.addGroupsTo(subcommand.getCommandSpec());
            }
        }
        configure(commandLine);
        commandLine.getCommandSpec().version("epp " + Version.CURRENT);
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
                    if (e instanceof SetupException known) {
                        command.getErr().println("epp: " + known.getMessage());
                        return known.exitStatus();
                    }
                    throw e;
                });
    }

    private static int reportUsage(ParameterException e) {
        PrintWriter err = e.getCommandLine().getErr();
        err.println("epp: " + e.getMessage());
        UnmatchedArgumentException.printSuggestions(e, err);
        err.println("See \"" + e.getCommandLine().getCommandSpec().qualifiedName() + " --help\".");
        return SetupException.WRONG_USAGE;
    }

    @Override
    public Integer call() throws SetupException, InterruptedException {
        Logging.configure(options.verbosity());
        JitWarmUp.start();
        var server = new PickerServer(options.settings(), Clock.SYSTEM, new SplittableRandom());
        return Signals.runUntilSignalled(() -> {
            try (server) {
                server.drain();
            }
        });
    }
}
