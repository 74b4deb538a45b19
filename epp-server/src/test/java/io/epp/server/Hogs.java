package io.epp.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.net.Socket;
import java.net.SocketException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentSkipListMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** The legal inputs that take the most memory. Each may be served or refused, but must get an answer of the picker's or an engine's. */
final class Hogs {
    private static final int MIB = 1 << 20;
    private static final String UPLOAD = "/v1/audio/transcriptions";

    /** How many of each kind got each status. A refusal that came while the client was still writing may show as 0. */
    final Map<String, Map<Integer, Integer>> statuses = new ConcurrentSkipListMap<>();

    private final OverloadRig rig;
    private final Random random;
    private final Map<String, byte[]> large = new TreeMap<>();
    private int names;

    Hogs(OverloadRig rig, Random random) {
        this.rig = rig;
        this.random = random;
        String keys = IntStream.range(0, 25)
                .mapToObj(i -> "\"" + i + "k".repeat(MIB) + "\":1")
                .collect(Collectors.joining(","));
        large.put("token ids", ("{\"model\":\"m\",\"prompt\":[" + "12345,".repeat(4_000_000) + "1]}").getBytes(UTF_8));
        large.put("long keys", ("{\"model\":\"m\",\"metadata\":{" + keys + "},\"prompt\":\"a\"}").getBytes(UTF_8));
        large.put("split video", video("data:video/mp4;base64," + "A".repeat(30 * MIB), 1));
        large.put("oversize video", video("data:video/mp4;base64," + "A".repeat(56 * MIB), 1));
    }

    private static byte[] video(String url, int clips) {
        return IntStream.range(0, clips)
                .mapToObj(clip ->
                        "{\"type\":\"video_url\",\"video_url\":{\"url\":\"" + url + "AAA".substring(clip % 4) + "\"}}")
                .collect(Collectors.joining(
                        ",", "{\"model\":\"m\",\"messages\":[{\"role\":\"user\",\"content\":[", "]}]}"))
                .getBytes(UTF_8);
    }

    /** Starts every kind but the queued uploads at once, each by a way in of its own. */
    List<Callable<Void>> round() {
        List<Callable<Void>> calls = new ArrayList<>();
        large.forEach((kind, body) -> {
            String path = kind.contains("video") ? GatewayStream.CHAT : GatewayStream.COMPLETIONS;
            for (int copy = 0; copy < 2; copy++) {
                calls.add(post(kind, anyPort(), path, "", body, body.length, random.nextInt(8000)));
            }
        });
        int port = anyPort();
        for (int i = 0; i < 500; i++) {
            byte[] clips = video("https://cdn.test/" + random.nextInt(), 256);
            calls.add(post(
                    "million tokens",
                    port,
                    GatewayStream.CHAT,
                    OverloadRig.HOLD + ": 1\r\n",
                    clips,
                    clips.length,
                    4 * i));
        }
        for (int i = 0; i < 100; i++) {
            byte[] body = ("{\"model\":\"made-up-" + ++names + "\",\"prompt\":\"a\"}").getBytes(UTF_8);
            String tenant = "x-gateway-inference-fairness-id: " + names + "\r\n";
            calls.add(post("made-up names", anyPort(), GatewayStream.COMPLETIONS, tenant, body, body.length, 50 * i));
        }
        int stalledPort = random.nextBoolean() ? rig.duplexPort : rig.frontPort;
        calls.add(post(
                "stalled",
                stalledPort,
                GatewayStream.CHAT,
                "",
                large.get("split video"),
                (1 + random.nextInt(12)) * MIB,
                0));
        return calls;
    }

    /** For a pool that is saturated. */
    List<Callable<Void>> uploads() {
        byte[] audio = new byte[5 * MIB / 4];
        String type = "content-type: multipart/form-data; boundary=b\r\n";
        return Collections.nCopies(350, post("queued uploads", rig.duplexPort, UPLOAD, type, audio, audio.length, 0));
    }

    private int anyPort() {
        return List.of(rig.duplexPort, rig.bufferedPort, rig.frontPort).get(random.nextInt(3));
    }

    /** Sends the first {@code sent} bytes of the body after a delay, and counts the answer's status. */
    private Callable<Void> post(
            String kind, int port, String path, String headers, byte[] body, int sent, int delayMillis) {
        return () -> {
            Thread.sleep(delayMillis);
            try (Socket socket = new HttpCaller(port)
                    .raw("POST " + path + " HTTP/1.1\r\nhost: a\r\n" + headers + "content-length: " + body.length
                            + "\r\n\r\n")) {
                socket.setSoTimeout(150_000);
                statuses.computeIfAbsent(kind, first -> new ConcurrentSkipListMap<>())
                        .merge(statusOf(socket, body, sent), 1, Integer::sum);
            }
            return null;
        };
    }

    private static int statusOf(Socket socket, byte[] body, int sent) throws IOException {
        try {
            socket.getOutputStream().write(body, 0, sent);
        } catch (SocketException refusedEarly) {
            return 0;
        }
        return Integer.parseInt(new String(socket.getInputStream().readNBytes(12), UTF_8).substring(9));
    }
}
