package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.sim.events.EventSettings;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/** Simulated pods that publish KV events, behind a picker that has subscribed to all of them. */
final class PublishingPool implements AutoCloseable {
    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    final List<SimulatedPod> pods;
    final TestPicker picker;

    PublishingPool(Path folder, List<SimulatedPod> pods, String... flags) throws Exception {
        this.pods = new ArrayList<>(pods);
        var file = new StringBuilder("endpoints:\n");
        for (SimulatedPod pod : pods) {
            for (Address rank : pod.addresses()) {
                file.append("  - {name: r%d, address: %s, port: %1$d, labels: {kv-events-port: '%d'}}\n"
                        .formatted(rank.port(), rank.ip(), pod.events().port()));
            }
        }
        Path endpoints = Files.writeString(folder.resolve("endpoints.yaml"), file);
        picker = new TestPicker(
                List.of(),
                Stream.concat(Stream.of("--endpoints-file=" + endpoints), Stream.of(flags))
                        .toArray(String[]::new));
        picker.awaitScrapes();
        awaitSubscribed();
    }

    static PodSettings.Builder pod(int ranks, EventSettings events) {
        return PodSettings.builder()
                .ranks(ranks)
                .modelNames(List.of("m"))
                .speed(1000)
                .events(events);
    }

    void awaitSubscribed() throws Exception {
        eventually(() -> {
            assertThat(pods).allMatch(pod -> pod.events().hasSubscribers());
            assertThat(picker.sum("llm_d_epp_kv_cache_events_active_subscribers"))
                    .isEqualTo(picker.endpoints().size());
        });
    }

    /** Behind the picker's back, so that only events can tell it. */
    void send(Address rank, String path, String body) throws Exception {
        var request = HttpRequest.newBuilder(URI.create("http://" + rank + path))
                .POST(HttpRequest.BodyPublishers.ofString(body));
        assertThat(HTTP.send(request.build(), HttpResponse.BodyHandlers.discarding())
                        .statusCode())
                .isEqualTo(200);
    }

    /** The picker's choice. Nothing is sent there, and any credit for the pick has expired on return. */
    Address pick(String path, String body) throws Exception {
        GatewayStream stream = picker.post(path, body);
        Address destination = Address.parse(stream.destination());
        stream.finish();
        picker.clock.advance(Duration.ofSeconds(2));
        return destination;
    }

    void awaitBlocks(int blocks) throws Exception {
        eventually(() -> assertThat(picker.sum("epp_kv_index_blocks")).isEqualTo(blocks));
    }

    @Override
    public void close() {
        picker.close();
        pods.forEach(SimulatedPod::close);
    }
}
