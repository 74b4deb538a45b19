package io.epp.server.cli;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.Manual;
import io.epp.server.Manual.Page;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import picocli.CommandLine;

/** The {@code epp} command lines that the manual shows. */
class ManualCommandsTest {
    static Stream<Arguments> calls() throws IOException {
        return Manual.pages().stream()
                .flatMap(page -> page.callsOf("epp").stream().map(words -> Arguments.of(page, words)));
    }

    @ParameterizedTest(name = "{0}: epp {1}")
    @MethodSource("calls")
    void parsesAndGivesTheServerNoFlagThatHasNoEffect(Page page, List<String> words) {
        CommandLine epp = EppCommand.commandLine();

        epp.parseArgs(GoFlags.normalize(words.toArray(String[]::new), epp.getCommandSpec()));

        assertThat(epp.<EppCommand>getCommand().options.notices())
                .as("%s", page)
                .isEmpty();
    }

    @Test
    void callsAreFoundWhereverAShellWouldRunThem() {
        var page = new Page("page.md", """
                ```sh
                KEY=1 ./epp --a 'b c' \\
                  --d="e" $(cat flags) > out   # epp --comment
                cat file | epp f &
                echo epp
                ```
                """);

        assertThat(page.callsOf("epp")).containsExactly(List.of("--a", "b c", "--d=e"), List.of("f"));
    }
}
