package io.epp.sim.workload;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SessionLogTest {
    @TempDir
    Path folder;

    private SessionLog read(String text) throws Exception {
        return SessionLog.read(Files.writeString(folder.resolve("sessions.txt"), text), "sessions", 10_000, 2000);
    }

    @Property(tries = 30, seed = "1")
    void anyLineEndsSpacesAndMarkGiveTheSameSessions(@ForAll long seed) throws Exception {
        var random = new Random(seed);
        var clean = new StringBuilder();
        var untidy = new StringBuilder("\uFEFF");
        for (int turn = 0; turn < 20; turn++) {
            String line = turn / 4 + " " + random.nextInt(9000) + " " + (513 + random.nextInt(500)) + " 5 " + turn / 4
                    + " " + random.nextLong();
            clean.append(line).append('\n');
            untidy.append(line.replace(" ", random.nextBoolean() ? "\t" : "  "))
                    .append(random.nextBoolean() ? " \r\n" : "\n\n");
        }
        Path file = Files.createTempFile("sessions", ".txt");
        try {
            Workload expected = SessionLog.read(Files.writeString(file, clean), "s", 100, 2000)
                    .inCopies(2, seed);

            assertThat(SessionLog.read(Files.writeString(file, untidy), "s", 100, 2000)
                            .inCopies(2, seed))
                    .isEqualTo(expected);
            assertThat(expected.pauses())
                    .hasSize(40)
                    .filteredOn(pause -> pause == Workload.FIRST_TURN)
                    .hasSize(10);
        } finally {
            Files.delete(file);
        }
    }

    @Test
    void turnThatIsTooLongIsSkippedAndCounted() throws Exception {
        SessionLog log = read("a 0 10 5 1\na 7 10 5000 1\nb 0 10 5 2\n");

        assertThat(log.skipped()).isOne();
        assertThat(log.inCopies(1, 1).requests()).hasSize(2);
    }

    @ParameterizedTest
    @CsvSource({"b 0 10, must have a session", "b x 10 5 1, the pause must be an integer", "b 0 600 5 1, need 2 ids"})
    void badLineIsNamed(String line, String cause) {
        assertThatThrownBy(() -> read("a 0 10 5 1\n" + line)).hasMessageContainingAll("sessions.txt", "2", cause);
    }
}
