package io.epp.server.cli.support;

import picocli.CommandLine.Model.ArgGroupSpec;
import picocli.CommandLine.Model.CommandSpec;

/**
 * A command whose flags are fields of several objects, each under a heading in {@code --help}. Picocli's own
 * {@code @ArgGroup} will not do: when a flag is repeated it starts a new object, which silently drops the group's
 * other flags.
 */
public interface FlagGroups {
    /** Calls {@link #add} for each group. */
    void addGroupsTo(CommandSpec command);

    static void add(CommandSpec command, String heading, Object flags) {
        var group = ArgGroupSpec.builder().heading("%n" + heading + ":%n").validate(false);
        CommandSpec.forAnnotatedObject(flags)
                .options()
                .forEach(option -> group.addArg(option.toBuilder().build()));
        command.addArgGroup(group.build());
    }
}
