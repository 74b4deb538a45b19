package io.epp.sim.pod;

import static io.epp.sim.pod.PodClient.COMPLETIONS;
import static io.epp.sim.pod.PodClient.json;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import io.epp.datastore.Address;
import io.epp.sim.engine.EngineModel;
import io.epp.sim.events.EventEncoding;
import io.epp.sim.events.EventSettings;
import io.epp.sim.events.FreePorts;
import io.epp.testing.Captures;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.msgpack.core.MessagePack;
import org.zeromq.SocketType;
import org.zeromq.ZContext;
import org.zeromq.ZFrame;
import org.zeromq.ZMQ;
import org.zeromq.ZMsg;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.node.ObjectNode;

class PublishedEventsTest {
    private static final String LOCAL = "tcp://127.0.0.1:";

    private final Map<ZMQ.Socket, String> subscribers = new HashMap<>();

    private final ZContext zmq = new ZContext();

    @AfterEach
    void closeSockets() {
        zmq.close();
    }

    @Test
    void rankPublishesOnItsOwnPortTheTokensThatItGaveOut() throws Exception {
        try (var pod = start(EventSettings.bind(0).withTopic("kv@pod"), 2)) {
            subscribe(pod, 0);
            ZMQ.Socket socket = subscribe(pod, 1);
            awaitSubscribers(pod);
            var client = new PodClient(pod.addresses().get(1));
            String body = "{'model':'sql','cache_salt':'tenant','prompt':'"
                    + "0123456".repeat(74).substring(0, 512) + "'}";

            client.ok(COMPLETIONS, body);

            List<byte[]> frames = receive(socket);
            assertThat(new String(frames.get(0), UTF_8)).isEqualTo("kv@pod");
            assertThat(sequence(frames)).isZero();
            assertThat(batch(frames).path(2).intValue()).isEqualTo(1);
            JsonNode stored = batch(frames).at("/1/0");
            assertThat(stored.path("token_ids"))
                    .isEqualTo(client.ok("/tokenize", body).path("tokens"));
            assertThat(stored.path("lora_name").stringValue()).isEqualTo("sql");
            assertThat(stored.path("extra_keys")).isEqualTo(json("[[\"sql\",\"tenant\"],[\"sql\"]]"));
        }
    }

    @Test
    void eventsHaveTheFieldsAndOrderOfTheCapturedOnes() throws Exception {
        try (var pod = SimulatedPod.start(PodSettings.builder()
                .adapters(List.of("lora1"))
                .engineModel(EngineModel.DENSE_8B.withKvTokens(640))
                .speed(1000)
                .events(EventSettings.bind(0))
                .build())) {
            ZMQ.Socket socket = subscribe(pod, 0);
            awaitSubscribers(pod);
            var client = new PodClient(pod.addresses().get(0));

            client.ok(COMPLETIONS, prompt("word", 70));
            client.ok(COMPLETIONS, prompt("word", 140));
            client.ok(COMPLETIONS, prompt("word", 70, "'cache_salt':'tenant-a-0123456789'"));
            client.ok(COMPLETIONS, prompt("word", 70, "'model':'lora1'"));
            client.ok(COMPLETIONS, prompt("word", 70, "'model':'lora1','cache_salt':'" + "s".repeat(20) + "'"));
            client.ok(COMPLETIONS, prompt("long", 600));
            client.ok("/reset_prefix_cache", "");
            client.ok(COMPLETIONS, prompt("word", 70));

            for (JsonNode real : List.of(
                    captured("base", 0),
                    captured("base", 13),
                    captured("base", 11),
                    captured("lora-salt", 1),
                    captured("lora-salt", 3),
                    captured("base", 44),
                    captured("base", 46))) {
                List<byte[]> frames = receive(socket);
                assertThat(frames).hasSize(3).first().isEqualTo(new byte[0]);
                assertThat(outline(batch(frames).path(1))).isEqualTo(outline(real));
            }
        }
    }

    @Test
    void fullReportModeAnnouncesCachedBlocksAgain() throws Exception {
        try (var pod = start(EventSettings.bind(0), 1)) {
            ZMQ.Socket socket = subscribe(pod, 0);
            awaitSubscribers(pod);
            var client = new PodClient(pod.addresses().get(0));

            client.ok(COMPLETIONS, prompt("word", 140));
            client.ok(COMPLETIONS, prompt("word", 140));
            client.ok(COMPLETIONS, prompt("word", 140, "'vllm_xargs':{'kv_cache_report_mode':'full'}"));
            publishReset(pod, 0);

            JsonNode first = batch(receive(socket)).path(1);
            assertThat(batch(receive(socket)).path(1)).isEqualTo(first);
            assertThat(batch(receive(socket)).toString()).contains("AllBlocksCleared");
        }
    }

    @Test
    void evictedBlockReachesTheCpuBeforeItLeavesTheGpuAndAResetIsAnnounced() throws Exception {
        try (var pod = start(EventSettings.bind(0).withEncoding(EventEncoding.ARRAY), 1)) {
            ZMQ.Socket socket = subscribe(pod, 0);
            awaitSubscribers(pod);
            var client = new PodClient(pod.addresses().get(0));

            client.ok(COMPLETIONS, prompt("old ", 70));
            client.ok(COMPLETIONS, prompt("new ", 150));
            assertThat(client.ok("/reset_prefix_cache", "").path("success").booleanValue())
                    .isTrue();
            client.ok(COMPLETIONS, prompt("tiny", 1));

            JsonNode old = batch(receive(socket)).at("/1/0/1");
            JsonNode second = batch(receive(socket)).path(1);
            assertThat(second.path(0))
                    .isEqualTo(json("[\"BlockStored\"," + old + ",null,[],0,null,\"CPU\",null,null,0,null,null]"));
            assertThat(second.path(1)).isEqualTo(json("[\"BlockRemoved\"," + old + ",\"GPU\",0]"));
            assertThat(batch(receive(socket)).path(1)).isEqualTo(json("[[\"AllBlocksCleared\"]]"));
            assertThat(client.cachedTokens(COMPLETIONS, prompt("new ", 150))).isZero();
        }
    }

    @ParameterizedTest
    @CsvSource({"ARRAY, 3", "MAP, 4"})
    void replayGivesWhatNobodyHeardFromTheAskedSequenceOn(EventEncoding encoding, int frameCount) throws Exception {
        try (var pod = start(EventSettings.bind(0).withReplay(0).withEncoding(encoding), 2)) {
            for (int i = 0; i < 3; i++) {
                publishReset(pod, 1);
            }
            ZMQ.Socket dealer = socket(SocketType.DEALER);
            dealer.connect(LOCAL + (pod.events().replayPort() + 1));

            dealer.send("not a request");
            dealer.sendMore("");
            dealer.send(ByteBuffer.allocate(8).putLong(1).array());

            List<List<byte[]>> replies = List.of(receive(dealer), receive(dealer), receive(dealer));
            assertThat(replies).allMatch(frames -> frames.size() == frameCount && frames.get(0).length == 0);
            assertThat(replies).map(PublishedEventsTest::sequence).containsExactly(1L, 2L, -1L);
            assertThat(batch(replies.get(0)).toString()).contains("AllBlocksCleared");
            assertThat(replies.get(2).get(frameCount - 1)).isEmpty();
        }
    }

    @Test
    void connectingPodNamesItselfInTheTopic() throws Exception {
        var subscriber = new Address("127.0.0.1", FreePorts.consecutive("127.0.0.1", 1));
        ZMQ.Socket socket = socket(SocketType.SUB);
        socket.subscribe("kv@");
        socket.bind("tcp://" + subscriber);
        try (var pod = start(EventSettings.connect(subscriber), 1)) {
            eventually(() -> {
                // A bound socket greets a new peer only when it is used.
                socket.getEvents();
                assertThat(pod.events().hasSubscribers()).isTrue();
            });

            publishReset(pod, 0);

            assertThat(new String(receive(socket).get(0), UTF_8))
                    .isEqualTo("kv@" + pod.addresses().get(0) + "@simulated-model");
        }
    }

    @Test
    void portsAreRefusedWhileInUseAndFreeOnceThePodHasClosed() throws Exception {
        EventSettings same;
        try (var pod = start(EventSettings.bind(0).withReplay(0), 1)) {
            same = EventSettings.bind(pod.events().port())
                    .withReplay(pod.events().replayPort());

            assertThatIOException()
                    .isThrownBy(() ->
                            start(EventSettings.bind(0).withReplay(pod.events().port()), 1))
                    .withMessageStartingWith("cannot publish KV events on 127.0.0.1:" + same.port());
        }

        var restarted = start(same, 1);
        try (restarted) {
            assertThat(restarted.events().port()).isEqualTo(same.port());
        }
        restarted.close();
    }

    private static SimulatedPod start(EventSettings events, int ranks) throws IOException {
        return SimulatedPod.start(PodSettings.builder()
                .ranks(ranks)
                .adapters(List.of("sql"))
                .engineModel(EngineModel.DENSE_8B.withKvTokens(192).withCpuTokens(640))
                .speed(1000)
                .events(events)
                .build());
    }

    private static void publishReset(SimulatedPod pod, int rank) throws Exception {
        var client = new PodClient(pod.addresses().get(rank));
        client.ok("/reset_prefix_cache", "");
        client.ok(COMPLETIONS, prompt("tiny", 1));
    }

    /** The events of a captured batch, such as "base" number 11. */
    private static JsonNode captured(String name, int sequence) {
        return Captures.text("kv-events-" + name + ".jsonl")
                .lines()
                .map(PodClient::json)
                .filter(message -> message.path("seq").intValue() == sequence)
                .findFirst()
                .orElseThrow()
                .at("/decoded/1");
    }

    /** The distinct events without their hashes and tokens, and with the extra keys of their first block only. */
    private static List<String> outline(JsonNode events) {
        return events.valueStream()
                .map(event -> {
                    var copy = (ObjectNode) event.deepCopy();
                    for (String field : List.of("block_hashes", "parent_block_hash", "token_ids", "block_size")) {
                        if (event.hasNonNull(field)) {
                            copy.put(field, event.path(field).getNodeType().name());
                        }
                    }
                    if (event.has("extra_keys")) {
                        assertThat(event.path("extra_keys")).hasSameSizeAs(event.path("block_hashes"));
                        copy.set("extra_keys", event.at("/extra_keys/0"));
                    }
                    return copy.toString();
                })
                .distinct()
                .toList();
    }

    private static String prompt(String word, int tokens) {
        return "{'prompt':'" + word.repeat(tokens) + "'}";
    }

    private static String prompt(String word, int tokens, String fields) {
        return "{" + fields + "," + prompt(word, tokens).substring(1);
    }

    private ZMQ.Socket socket(SocketType type) {
        ZMQ.Socket socket = zmq.createSocket(type);
        socket.setReceiveTimeOut(30_000);
        // JeroMQ now and then loses sight of a new connection, and dials again only when this runs out.
        socket.setHandshakeIvl(500);
        return socket;
    }

    private ZMQ.Socket subscribe(SimulatedPod pod, int rank) {
        ZMQ.Socket socket = socket(SocketType.SUB);
        socket.subscribe("");
        socket.connect(LOCAL + (pod.events().port() + rank));
        subscribers.put(socket, LOCAL + (pod.events().port() + rank));
        return socket;
    }

    /** JeroMQ sometimes never greets on a connection that it has made, so a long wait ends in dialling again. */
    private void awaitSubscribers(SimulatedPod pod) throws Exception {
        long[] dialledAt = {System.nanoTime()};
        eventually(() -> {
            if (System.nanoTime() - dialledAt[0] > 5e9) {
                dialledAt[0] = System.nanoTime();
                subscribers.forEach(ZMQ.Socket::disconnect);
                subscribers.forEach(ZMQ.Socket::connect);
            }
            assertThat(pod.events().hasSubscribers()).isTrue();
        });
    }

    private static List<byte[]> receive(ZMQ.Socket socket) {
        return ZMsg.recvMsg(socket).stream().map(ZFrame::getData).toList();
    }

    private static long sequence(List<byte[]> frames) {
        return ByteBuffer.wrap(frames.get(frames.size() - 2)).getLong();
    }

    private static JsonNode batch(List<byte[]> frames) throws IOException {
        try (var unpacker = MessagePack.newDefaultUnpacker(frames.get(frames.size() - 1))) {
            return json(unpacker.unpackValue().toJson());
        }
    }
}
