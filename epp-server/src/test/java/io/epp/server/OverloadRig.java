package io.epp.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.common.util.concurrent.Uninterruptibles;
import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpExchange;
import io.epp.kvevents.KvEvent;
import io.epp.server.support.Closer;
import io.epp.sim.events.EventPublisher;
import io.epp.sim.events.EventSettings;
import io.epp.testing.RealParts;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.LongStream;

/** A picker and a sidecar in 512 MiB each, Envoy in two modes, and sixteen engines whose publishers have full replay buffers. */
final class OverloadRig implements AutoCloseable {
    /** An engine keeps a request with this header open, with no output, until the client leaves or a few seconds pass. */
    static final String HOLD = "x-hold";

    /** An engine streams this many events for the request, ten a second. */
    static final String EVENTS = "x-events";

    static final String EVENT = "data: {\"choices\":[{\"text\":\"a\"}]}\n\n";
    static final String DONE = "data: [DONE]\n\n";

    private static final int ENGINES = 16;
    private static final int BATCH_TOKENS = 8192;
    private static final int BLOCK_TOKENS = 16;

    final Jar picker;
    final Jar sidecar;
    final int duplexPort;
    final int bufferedPort;
    final int frontPort;
    final int sidecarMetricsPort = RealParts.freePort();

    private final Closer closer = new Closer();
    private final List<MockEngine> engines = new ArrayList<>();
    private final List<EventPublisher> publishers = new ArrayList<>();
    private long batches;

    OverloadRig(Path folder, int replayedBatches) throws Exception {
        try {
            int sidecarPort = RealParts.freePort();
            var events = EventSettings.bind(RealParts.freePort()).withReplay(RealParts.freePort());
            var pool = new StringBuilder("endpoints:\n");
            for (int i = 1; i <= ENGINES; i++) {
                MockEngine engine = closer.own(new MockEngine("127.0.0." + i));
                engine.answer = exchange -> answer(engine, exchange);
                engines.add(engine);
                publishers.add(closer.own(EventPublisher.start(events, engine.address, 1, "m")));
                pool.append("  - {name: e%d, address: 127.0.0.%1$d, port: %d, labels: {llm-d.ai/role: %s}}\n"
                        .formatted(i, i == 1 ? sidecarPort : engine.address.port(), i == 1 ? "decode" : "prefill"));
            }
            publish(replayedBatches);
            String members = "--endpoints-file=" + Files.writeString(folder.resolve("pool.yaml"), pool);
            Path config = Files.writeString(
                    folder.resolve("config.yaml"),
                    Files.readString(RealParts.repository().resolve("config/precise.yaml"))
                            + "featureGates: [flowControl]\nflowControl: {defaultRequestTTL: 300s}\n");
            sidecar = closer.own(new Jar(
                    folder,
                    "limit:512m",
                    Map.of(),
                    List.of(
                            "sidecar",
                            members,
                            "--bind-address=127.0.0.1",
                            "--secure-proxy=false",
                            "--port=" + sidecarPort,
                            "--metrics-port=" + sidecarMetricsPort,
                            "--model-server-port=" + engines.get(0).address.port())));
            picker = closer.own(new Jar(
                    folder,
                    "limit:512m",
                    Map.of(),
                    Jar.onLoopback(List.of(
                            members,
                            "--config-file=" + config,
                            "--http-port=0",
                            "--refresh-metrics-interval=250ms",
                            "--kv-events-port=" + events.port(),
                            "--kv-events-replay-port=" + events.replayPort()))));
            sidecar.logged("listening");
            frontPort = picker.port("httpPort");
            duplexPort = closer.own(new Envoy(picker.port("grpcPort"), EnvoyTest.Mode.DUPLEX))
                    .uri("/")
                    .getPort();
            bufferedPort = closer.own(new Envoy(picker.port("grpcPort"), EnvoyTest.Mode.BUFFERED))
                    .uri("/")
                    .getPort();
        } catch (Exception | Error e) {
            closer.close();
            throw e;
        }
    }

    /** Each batch is one prefill step of a new prompt, on every engine. */
    void publish(int count) {
        for (int i = 0; i < count; i++) {
            long first = ++batches * BATCH_TOKENS;
            int[] tokens = new Random(first).ints(BATCH_TOKENS, 0, 150_000).toArray();
            long[] hashes =
                    LongStream.range(first, first + BATCH_TOKENS / BLOCK_TOKENS).toArray();
            var stored = new KvEvent.Stored(
                    hashes,
                    null,
                    tokens,
                    BLOCK_TOKENS,
                    null,
                    null,
                    null,
                    List.of(),
                    new KvEvent.Place("GPU", null, null),
                    null,
                    null);
            publishers.forEach(publisher -> publisher.publish(0, List.of(stored)));
        }
    }

    void setSaturated(boolean isSaturated) {
        engines.forEach(engine -> engine.metrics = isSaturated ? MockEngine.page(50, "") : MockEngine.IDLE);
    }

    private static void answer(MockEngine engine, HttpExchange exchange) throws IOException {
        engine.seen.clear();
        Headers asked = exchange.getRequestHeaders();
        if (exchange.getRequestURI().getPath().matches(".*(tokenize|render|kv_event_sources)")) {
            MockEngine.send(exchange, 404, "{}");
        } else if (asked.containsKey(EVENTS)) {
            exchange.getResponseHeaders().set("content-type", "text/event-stream");
            exchange.sendResponseHeaders(200, 0);
            for (int left = Integer.parseInt(asked.getFirst(EVENTS)); left >= 0; left--) {
                exchange.getResponseBody().write((left > 0 ? EVENT : DONE).getBytes(UTF_8));
                exchange.getResponseBody().flush();
                Uninterruptibles.sleepUninterruptibly(Duration.ofMillis(100));
            }
            exchange.close();
        } else {
            Uninterruptibles.sleepUninterruptibly(Duration.ofSeconds(asked.containsKey(HOLD) ? 4 : 0));
            MockEngine.send(exchange, "{\"kv_transfer_params\":{\"do_remote_prefill\":true}}");
        }
    }

    @Override
    public void close() {
        closer.close();
    }
}
