package io.epp.server.vllm;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** An endpoints file, and the number of ranks behind its entries. */
record PoolFile(Path path, int ranks) {
    static PoolFile of(List<Engine> engines) throws IOException {
        return write(
                engines.stream()
                        .map(engine -> entry(engine.name, engine.port, "kv-events-port: '" + engine.eventPort() + "'")),
                engines.stream().mapToInt(engine -> engine.setup.ranks()).sum());
    }

    static PoolFile withRoles(int prefillPort, int decodePort) throws IOException {
        return write(
                Stream.of(
                        entry("prefill", prefillPort, "llm-d.ai/role: prefill"),
                        entry("decode", decodePort, "llm-d.ai/role: decode")),
                2);
    }

    String flag() {
        return "--endpoints-file=" + path;
    }

    private static String entry(String name, int port, String label) {
        return "  - {name: %s, address: 127.0.0.1, port: %d, labels: {%s}}\n".formatted(name, port, label);
    }

    private static PoolFile write(Stream<String> entries, int ranks) throws IOException {
        Path path = Files.createTempFile(Results.folder(), "pool", ".yaml");
        return new PoolFile(
                Files.writeString(path, entries.collect(Collectors.joining("", "endpoints:\n", ""))), ranks);
    }
}
