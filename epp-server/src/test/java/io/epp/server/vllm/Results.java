package io.epp.server.vllm;

import io.epp.testing.RealParts;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;

/** The folder that holds a run's logs, and the summary that {@code .ci/run vllm} prints at the end. */
final class Results {
    private Results() {}

    static Path folder() throws IOException {
        return Files.createDirectories(RealParts.repository().resolve("epp-server/target/vllm"));
    }

    static void summarize(String format, Object... values) throws IOException {
        append("summary.txt", format.formatted(values) + "\n");
    }

    static void append(String file, String text) throws IOException {
        Files.writeString(folder().resolve(file), text, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
    }
}
