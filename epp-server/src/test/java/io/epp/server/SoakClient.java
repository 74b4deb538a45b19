package io.epp.server;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.sim.workload.RequestBody;
import io.epp.sim.workload.WorkloadRequest;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.net.Socket;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse;
import java.net.http.HttpResponse.BodyHandlers;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Random;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import tools.jackson.databind.json.JsonMapper;

/** Plays a trace through a gateway, with clients that leave and bodies that are bad, and checks every answer. */
final class SoakClient implements AutoCloseable {
    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    /** A request that got no answer, or an error. {@code picked} is empty if that is not known. */
    record Failure(long from, long to, String picked, String what) {}

    final Queue<Failure> failures = new ConcurrentLinkedQueue<>();
    final Queue<String> corruptions = new ConcurrentLinkedQueue<>();
    final Map<String, Integer> sent = new ConcurrentSkipListMap<>();
    final AtomicInteger open = new AtomicInteger();

    private final HttpCaller gateway;
    private final Random random = new Random(1);
    private final ExecutorService clients = Executors.newCachedThreadPool();
    private final ScheduledExecutorService arrivals = Executors.newSingleThreadScheduledExecutor();
    private int next;

    SoakClient(int port, List<WorkloadRequest> trace, int perSecond) {
        gateway = new HttpCaller(port);
        arrivals.scheduleAtFixedRate(
                () -> arrive(trace.get(next++ % trace.size())), 0, 1000 / perSecond, TimeUnit.MILLISECONDS);
    }

    void stopSending() throws InterruptedException {
        arrivals.shutdown();
        arrivals.awaitTermination(1, TimeUnit.MINUTES);
    }

    private interface Attempt {
        void run(AtomicReference<String> picked) throws Exception;
    }

    private void arrive(WorkloadRequest request) {
        boolean leaves = random.nextInt(20) == 0;
        start(leaves ? "cancelled" : "whole", picked -> converse(request, leaves, picked));
        String chat = "{\"max_tokens\":1,\"messages\":[{\"role\":\"user\",\"content\":\"Hello\"}]}";
        switch (next % 50) {
            case 0 -> start("oversized", picked -> sendOversized());
            case 10 -> start("nested", picked -> expect(400, gateway.chat("[".repeat(100_000))));
            case 20 -> start("truncated", picked -> expect(400, gateway.chat(chat.substring(0, 40))));
            case 30 -> start("abandoned", picked -> sendSlowly(chat, 20, picked));
            case 40 -> start("slow", picked -> sendSlowly(chat, chat.length(), picked));
            default -> {}
        }
    }

    private void start(String kind, Attempt attempt) {
        open.incrementAndGet();
        sent.merge(kind, 1, Integer::sum);
        clients.execute(() -> {
            long from = System.nanoTime();
            var picked = new AtomicReference<>("");
            try {
                attempt.run(picked);
            } catch (AssertionError wrong) {
                corruptions.add(kind + ": " + wrong.getMessage());
            } catch (Exception e) {
                failures.add(new Failure(from, System.nanoTime(), picked.get(), kind + ": " + e));
            } finally {
                open.decrementAndGet();
            }
        });
    }

    private void converse(WorkloadRequest request, boolean leaves, AtomicReference<String> picked) throws Exception {
        byte[] body = RequestBody.render(request, PodSettings.DEFAULT_MODEL_NAME);
        HttpResponse<InputStream> answer = HTTP.send(
                HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + gateway.port() + GatewayStream.CHAT))
                        .header("content-type", "application/json")
                        .POST(BodyPublishers.ofByteArray(body))
                        .build(),
                BodyHandlers.ofInputStream());
        try (InputStream events = answer.body()) {
            boolean wasRetried = answer.headers().firstValueAsLong("x-attempts").orElse(1) > 1;
            picked.set(answer.headers()
                    .firstValue(wasRetried ? "x-last-tried" : "x-picked")
                    .orElse(""));
            expect(200, answer);
            assertThat(answer.headers().firstValue(SimulatedPod.ENDPOINT_HEADER))
                    .contains(picked.get());
            assertThat(answer.headers().firstValue(SimulatedPod.BODY_DIGEST_HEADER))
                    .contains(HexFormat.of()
                            .formatHex(MessageDigest.getInstance("SHA-256").digest(body)));
            if (leaves) {
                events.readNBytes(10);
            } else {
                checkEvents(new String(events.readAllBytes(), UTF_8), request.outputTokens());
            }
        }
    }

    /** An answer that ends without an error must be whole. */
    private static void checkEvents(String text, int tokens) throws IOException {
        if (!text.endsWith("data: [DONE]\n\n") || text.contains("data: {\"error\"")) {
            throw new IOException("the stream failed");
        }
        assertThat(text).contains("\"completion_tokens\":" + tokens);
        var words = new StringBuilder();
        assertThatCode(() -> text.lines()
                        .filter(line -> line.startsWith("data: {"))
                        .forEach(line -> words.append(JsonMapper.shared()
                                .readTree(line.substring(6))
                                .at("/choices/0/delta/content")
                                .asString(""))))
                .doesNotThrowAnyException();
        assertThat(words.toString().trim().split(" ")).hasSize(tokens);
    }

    private void sendOversized() throws IOException {
        int size = SoakRig.MAX_BODY_BYTES + 1;
        try (Socket socket =
                gateway.raw("POST " + GatewayStream.CHAT + " HTTP/1.1\r\nhost: a\r\ntransfer-encoding: chunked\r\n\r\n"
                        + Integer.toHexString(size) + "\r\n" + " ".repeat(size))) {
            expectHead(413, socket, new AtomicReference<>());
        }
    }

    private void sendSlowly(String body, int bytes, AtomicReference<String> picked) throws Exception {
        String request = HttpCaller.rawChat(body, "");
        try (Socket socket = gateway.raw(request.substring(0, request.length() - body.length()))) {
            for (int at = 0; at < bytes; at++) {
                socket.getOutputStream().write(body.charAt(at));
                Thread.sleep(50);
            }
            if (bytes == body.length()) {
                expectHead(200, socket, picked);
            }
        }
    }

    private static void expectHead(int status, Socket socket, AtomicReference<String> picked) throws IOException {
        List<String> head = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8))
                .lines()
                .takeWhile(line -> !line.isEmpty())
                .toList();
        head.stream().filter(line -> line.startsWith("x-last-tried: ")).forEach(line -> picked.set(line.split(" ")[1]));
        if (head.isEmpty() || !head.get(0).contains(" " + status + " ")) {
            throw new IOException("it answered " + head);
        }
    }

    private static void expect(int status, HttpResponse<?> answer) throws IOException {
        if (answer.statusCode() != status) {
            throw new IOException("it answered " + answer.statusCode());
        }
    }

    @Override
    public void close() {
        arrivals.shutdownNow();
        clients.shutdownNow();
    }
}
