package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.datastore.Clock;
import io.epp.server.cli.SidecarCommand;
import io.epp.server.http.Proxy;
import io.epp.server.http.ProxyEvent;
import io.epp.server.process.SidecarServer;
import io.epp.server.process.SidecarSettings;
import io.epp.server.support.Closer;
import io.epp.server.support.SetupException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A pool with roles, and one of the two ways into it. */
final class SplitRig implements AutoCloseable {
    static final String PREFILLER = "x-prefiller-host-port";
    static final List<String> CONNECTORS = List.of("nixlv2", "shared-storage", "sglang");

    enum Way {
        FRONT,
        ENVOY_AND_SIDECAR
    }

    final TestPicker picker;
    final HttpCaller caller;

    private final Closer closer = new Closer();
    private final Proxy proxy;

    SplitRig(Path folder, Way way, String connector, List<Address> prefill, Address decode, String... flags)
            throws Exception {
        try {
            List<String> all = new ArrayList<>(List.of(flags));
            if (way == Way.FRONT) {
                all.addAll(List.of("--http-port=0", "--kv-connector=" + connector));
                picker = start(folder, prefill, decode, all);
                proxy = picker.server.proxy();
                caller = new HttpCaller(picker.server.httpPort());
            } else {
                all.add("--secure-serving=true");
                SidecarServer sidecar = closer.own(sidecar(
                        folder, prefill, "--kv-connector=" + connector, "--model-server-port=" + decode.port()));
                picker = start(
                        folder,
                        prefill,
                        new Address("127.0.0.1", sidecar.ports().get(0)),
                        all);
                proxy = sidecar.proxy();
                caller = new HttpCaller(closer.own(new Envoy(picker.server.grpcPort(), config -> config))
                        .uri("/")
                        .getPort());
            }
        } catch (Exception | Error e) {
            closer.close();
            throw e;
        }
    }

    /** Plain text, unless the flags say otherwise. */
    static SidecarServer sidecar(Path folder, List<Address> members, String... flags) throws Exception {
        Path file =
                Files.writeString(folder.resolve("members.yaml"), "endpoints: [" + entries(members, "prefill") + "]");
        return new SidecarServer(
                sidecarSettings(Stream.concat(
                                Stream.of(
                                        "--port=0",
                                        "--bind-address=127.0.0.1",
                                        "--secure-proxy=false",
                                        "--endpoints-file=" + file),
                                Stream.of(flags))
                        .toArray(String[]::new)),
                Clock.SYSTEM);
    }

    static SidecarSettings sidecarSettings(String... flags) throws SetupException {
        return SidecarCommand.of(Map.of(), flags).settings();
    }

    /** Long enough to be split by the default policy, and unlike that of any other number. */
    static String longChat(int number, String moreFields) {
        return "{\"model\":\"m\"," + moreFields + "\"messages\":[{\"role\":\"user\",\"content\":\""
                + (number + " words ").repeat(2000) + "\"}]}";
    }

    long count(ProxyEvent event) {
        return proxy.events().of(event);
    }

    void awaitIdle() throws Exception {
        picker.awaitIdle();
        eventually(() -> assertThat(proxy.openRequests()).isZero());
    }

    private TestPicker start(Path folder, List<Address> prefill, Address decode, List<String> flags) throws Exception {
        String pool = "endpoints: [" + entries(prefill, "prefill") + entries(List.of(decode), "decode") + "]";
        flags.add("--endpoints-file=" + Files.writeString(folder.resolve("pool.yaml"), pool));
        return closer.own(new TestPicker(List.of(), flags.toArray(String[]::new)));
    }

    private static String entries(List<Address> addresses, String role) {
        return addresses.stream()
                .map(at -> "{name: e%d, address: %s, port: %1$d, labels: {llm-d.ai/role: %s}},"
                        .formatted(at.port(), at.ip(), role))
                .collect(Collectors.joining());
    }

    @Override
    public void close() {
        closer.close();
    }
}
