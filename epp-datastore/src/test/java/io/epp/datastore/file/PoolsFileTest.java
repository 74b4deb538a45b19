package io.epp.datastore.file;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.Endpoint;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PoolsFileTest {
    private static final String TWO = """
    pools:
      - name: a
        port: 9010
        endpoints:
          - {name: one, address: 10.0.0.1, port: 8000}
      - name: b
        endpoints:
          - {name: one, address: 10.0.0.2, port: 8000}
    """;

    @TempDir
    Path folder;

    private static List<String> describe(PoolsFile file) {
        return file.pools().stream()
                .map(pool -> pool.name() + " " + pool.port() + " "
                        + pool.datastore().snapshot().endpoints().stream()
                                .map(Endpoint::address)
                                .toList())
                .toList();
    }

    private Path write(String text) throws IOException {
        return Files.writeString(folder.resolve("pools.yaml"), text);
    }

    @Test
    void aDamagedEntryKeepsItsPoolAsItWasAndTheRestApplies() throws Exception {
        try (PoolsFile file = PoolsFile.start(write("\uFEFF" + TWO.replace("\n", "\r\n")))) {
            file.close();
            write(TWO.replace("9010", "many").replace("10.0.0.", "10.0.1."));
            file.reload();

            assertThat(describe(file)).containsExactly("a 9010 [10.0.0.1:8000]", "b 0 [10.0.1.2:8000]");
        }
    }

    @ParameterizedTest
    @CsvSource({
        "name: b, name: a, also named a",
        "name: b, name: ../b, needs a name",
        "port: 9010, prot: 9010, prot",
        "9010, 70000, 70000"
    })
    void theFirstLoadNamesAnyFault(String good, String bad, String message) {
        assertThatThrownBy(() -> PoolsFile.start(write(TWO.replace(good, bad)))).hasMessageContaining(message);
    }

    @Test
    void whateverASeededEditBreaksTheFileIsWholeAgainOnceItIsRestored() throws Exception {
        var random = new Random(18);
        try (PoolsFile file = PoolsFile.start(write(TWO))) {
            file.close();
            List<String> whole = describe(file);
            for (int i = 0; i < 300; i++) {
                int at = random.nextInt(TWO.length());
                write(TWO.substring(0, at) + "-:[{ \n#x&*".charAt(random.nextInt(10)) + TWO.substring(at + 1));
                file.reload();
                write(TWO);
                file.reload();
                assertThat(describe(file)).containsExactlyInAnyOrderElementsOf(whole);
            }
        }
    }
}
