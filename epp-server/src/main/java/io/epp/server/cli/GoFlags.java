package io.epp.server.cli;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Model.OptionSpec;

/** Rewrites every spelling that a Go picker's chart has used into {@code --kebab-case=value}. */
public final class GoFlags {
    private static final Pattern FLAG = Pattern.compile("--?([A-Za-z][\\w-]*)(?:=(.*))?", Pattern.DOTALL);
    private static final Pattern TRUE = Pattern.compile("(?i)true|t|1");
    private static final Pattern FALSE = Pattern.compile("(?i)false|f|0");

    /** An empty value switches these off; for any other flag it means that the chart had nothing to put there. */
    private static final Pattern TAKES_EMPTY = Pattern.compile("--.*-metric");

    private static final Set<String> SHORT_FLAGS = Set.of("-h", "-V");

    private GoFlags() {}

    /** What is not one of the command's flags is left for the parser to refuse. Of the subcommands, two take a Go peer's flags. */
    public static String[] normalize(String[] arguments, CommandSpec command) {
        if (arguments.length > 0
                && arguments[0].matches("sidecar|doctor")
                && command.subcommands().containsKey(arguments[0])) {
            String[] flags = normalize(
                    Arrays.copyOfRange(arguments, 1, arguments.length),
                    Objects.requireNonNull(command.subcommands().get(arguments[0]))
                            .getCommandSpec());
            return Stream.concat(Stream.of(arguments[0]), Stream.of(flags)).toArray(String[]::new);
        }
        List<String> result = new ArrayList<>();
        int next = 0;
        while (next < arguments.length && !command.subcommands().containsKey(arguments[next])) {
            String argument = arguments[next++];
            Matcher flag = FLAG.matcher(argument.replaceFirst("^-v(\\d+)$", "-v=$1"));
            String name = flag.matches() && !SHORT_FLAGS.contains(argument) ? "--" + kebabCase(flag.group(1)) : "";
            OptionSpec option = command.optionsMap().get(name);
            if (option == null || (flag.group(2) == null && !isBoolean(option) && next == arguments.length)) {
                result.add(argument);
                continue;
            }
            if (flag.group(1).equals("poolName")) {
                // Builds that spelt it so knew only the experimental group. A later --pool-group still wins.
                result.add(0, "--pool-group=" + KubernetesOptions.EXPERIMENTAL_GROUP);
            }
            String value = flag.group(2);
            if (value == null) {
                boolean follows =
                        !isBoolean(option) || (next < arguments.length && isTruthValue(unquoted(arguments[next])));
                value = follows ? arguments[next++] : "true";
            }
            add(result, name, option, unquoted(value));
        }
        result.addAll(List.of(arguments).subList(next, arguments.length));
        return result.toArray(String[]::new);
    }

    private static void add(List<String> result, String name, OptionSpec option, String value) {
        if (option.usageHelp() || option.versionHelp()) {
            result.add(name);
        } else if (isBoolean(option) && isTruthValue(value)) {
            result.add(name + "=" + TRUE.matcher(value).matches());
        } else if (!value.isEmpty() || TAKES_EMPTY.matcher(name).matches()) {
            result.add(name + "=" + value);
        }
    }

    private static boolean isBoolean(OptionSpec option) {
        return option.typeInfo().isBoolean();
    }

    private static boolean isTruthValue(String text) {
        return TRUE.matcher(text).matches() || FALSE.matcher(text).matches();
    }

    private static String kebabCase(String name) {
        return name.replaceAll("(?<=[a-z])(?=[A-Z])", "-").toLowerCase(Locale.ROOT);
    }

    /** Some charts write {@code --flag="value"} as one argument, and no shell removes the quotes. */
    private static String unquoted(String value) {
        boolean quoted = value.length() >= 2 && value.startsWith("\"") && value.endsWith("\"");
        return quoted ? value.substring(1, value.length() - 1) : value;
    }
}
