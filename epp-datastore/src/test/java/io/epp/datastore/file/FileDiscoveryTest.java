package io.epp.datastore.file;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.Address;
import io.epp.datastore.Datastore;
import io.epp.datastore.Endpoint;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.support.FileWatch;
import io.epp.testing.CapturedLog;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class FileDiscoveryTest {
    private static final String A = "{name: a, address: 127.0.0.1, port: 1}";
    private static final String B = "{name: b, address: 127.0.0.1, port: 2}";

    @TempDir
    Path folder;

    private final Datastore datastore = new Datastore();

    private Path write(String text) throws Exception {
        return Files.writeString(folder.resolve("endpoints.yaml"), text);
    }

    private List<String> names() {
        return datastore.snapshot().endpoints().stream()
                .map(endpoint -> endpoint.spec().name())
                .toList();
    }

    @Test
    void readsEveryFieldAndFillsDefaults() throws Exception {
        Path file = write("""
                endpoints:
                  - {name: a, namespace: ns, address: 127.0.0.1, port: "8000", labels: {tier: 1}}
                  - {address: "0::1", port: 8001}
                """);

        FileDiscovery.start(file, false, datastore).close();

        assertThat(datastore.snapshot().endpoints().stream().map(Endpoint::spec))
                .containsExactly(
                        new EndpointSpec("ns", "a", new Address("127.0.0.1", 8000), Map.of("tier", "1")),
                        new EndpointSpec("default", "[::1]:8001", new Address("::1", 8001), Map.of()));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            endpoint: []                                   | did you mean "endpoints"?
            endpoints: 3                                   | endpoints: expected a list, got "3"
            endpoints: [127.0.0.1]                         | endpoints[0]: expected a map with an address and a port
            endpoints: [{address: pod, port: 1}]           | endpoints[0].address: expected a literal IP address
            endpoints: [{address: 127.0.0.1, port: 70000}] | endpoints[0].port: expected a port from 1 to 65535, got "70000"
            endpoints: [{address: 127.0.0.1}]              | endpoints[0].port: expected a port from 1 to 65535, got nothing
            endpoints: [&a {address: 127.0.0.1, port: 1}, *a] | 127.0.0.1:1 is already listed on line 1
            endpoints: [&a {name: a, address: 127.0.0.1, port: 1}, {<<: *a, port: 2}] | each rank needs its own name
            """)
    void anyFaultStopsTheFirstLoad(String text, String message) {
        assertThatThrownBy(() -> FileDiscovery.start(write(text), false, datastore))
                .hasMessageContaining("endpoints.yaml, line 1: ")
                .hasMessageContaining(message);
    }

    @Test
    void reloadSkipsABadEntryAndKeepsTheSetThroughABadFile() throws Exception {
        try (var discovery = FileDiscovery.start(write("endpoints: [" + A + "]"), false, datastore);
                var log = new CapturedLog()) {
            write("endpoints: [{name: a, address: nowhere, port: 1}, " + B + "]");
            discovery.reload();
            assertThat(names()).containsExactly("b");

            write("endpoints: [");
            discovery.reload();
            Files.delete(folder.resolve("endpoints.yaml"));
            discovery.reload();

            assertThat(names()).containsExactly("b");
            assertThat(log.warnings())
                    .satisfiesExactly(
                            line -> assertThat(line).contains("skipping an endpoint", "nowhere"),
                            line -> assertThat(line).contains("keeping the last good", "not valid YAML"),
                            line -> assertThat(line).contains("keeping the last good", "no such file"));
        }
    }

    @Test
    void fileCutInsideAPortLeavesThePoolAsItWas() throws Exception {
        String whole = "endpoints:\n  - address: 127.0.0.1\n    port: 8000\n";
        try (var discovery = FileDiscovery.start(write(whole), false, datastore)) {
            write(whole.substring(0, whole.length() - 3));
            discovery.reload();

            assertThat(names()).containsExactly("127.0.0.1:8000");
        }
    }

    @Test
    void followsASymlinkSwap() throws Exception {
        Files.writeString(folder.resolve("v1"), "endpoints: [" + A + "]");
        Files.writeString(folder.resolve("v2"), "endpoints: [" + B + "]");
        Path link = Files.createSymbolicLink(folder.resolve("current"), Path.of("v1"));

        try (var ignored = FileDiscovery.start(link, true, datastore)) {
            Files.move(
                    Files.createSymbolicLink(folder.resolve("next"), Path.of("v2")),
                    link,
                    StandardCopyOption.ATOMIC_MOVE);

            eventually(() -> assertThat(names()).containsExactly("b"));
        }
    }

    @Test
    void watchWaitsUntilAFileStopsChanging() throws Exception {
        var changes = new AtomicInteger();
        try (var watch = new FileWatch(List.of(write("one")))) {
            write("");
            watch.poll(changes::incrementAndGet);
            write("written in full");
            watch.poll(changes::incrementAndGet);
            assertThat(changes).hasValue(0);

            watch.poll(changes::incrementAndGet);
            watch.poll(changes::incrementAndGet);
            assertThat(changes).hasValue(1);
        }
    }
}
