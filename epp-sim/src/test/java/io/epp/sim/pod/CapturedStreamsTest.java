package io.epp.sim.pod;

import static io.epp.sim.pod.PodClient.CHAT;
import static io.epp.sim.pod.PodClient.COMPLETIONS;
import static io.epp.sim.pod.PodClient.MESSAGES;
import static io.epp.sim.pod.PodClient.RESPONSES;
import static io.epp.sim.pod.PodClient.json;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.testing.Captures;
import java.io.IOException;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;

/**
 * Sends prompts as long as those of the captured streams. Every event must then equal the real one, token counts
 * included, except for ids, times and the words of the answer.
 */
class CapturedStreamsTest {
    private static final String WITH_USAGE = ",'max_tokens':3,'stream':true,'stream_options':{'include_usage':true}}";
    /** The template adds this many tokens to a chat of one message. */
    private static final int TEMPLATE_TOKENS = 5;

    private final SimulatedPod pod = start(1000);
    private final PodClient client = new PodClient(pod.addresses().get(0));

    CapturedStreamsTest() throws IOException {}

    @AfterEach
    void stop() {
        pod.close();
    }

    @Test
    void chat() throws Exception {
        client.ok(CHAT, openChat(409) + "}");

        assertSame(client.post(CHAT, openChat(409) + WITH_USAGE).body(), Captures.text("chat.sse"));
    }

    @Test
    void chatWithoutUsage() throws Exception {
        assertSame(
                client.post(CHAT, openChat(409) + ",'max_tokens':3,'stream':true}")
                        .body(),
                Captures.text("chat-no-usage.sse"));
    }

    @Test
    void completion() throws Exception {
        assertSame(
                client.post(COMPLETIONS, "{'prompt':'" + "word".repeat(400) + "'" + WITH_USAGE)
                        .body(),
                Captures.text("completions.sse"));
    }

    @Test
    void messages() throws Exception {
        String open = openChat(517) + ",'max_tokens':2";
        client.ok(MESSAGES, open + "}");

        assertSame(client.post(MESSAGES, open + ",'stream':true}").body(), Captures.text("messages.sse"));
    }

    @Test
    void responses() throws Exception {
        String open = openChat(509).replace("'messages'", "'input'") + ",'max_output_tokens':2";
        client.ok(RESPONSES, open + "}");
        // The real engine had blocks of 32 tokens, and so cached half a block of ours more.
        String captured = Captures.text("responses.sse").replace("\"cached_tokens\":480", "\"cached_tokens\":448");

        assertSame(client.post(RESPONSES, open + ",'stream':true}").body(), captured);
        List<Object> events = events(captured);
        assertThat(json(masked(client.post(RESPONSES, open + "}").body())))
                .isEqualTo(((JsonNode) events.get(events.size() - 2)).path("response"));
    }

    @Test
    void decodeLegOfNixl() throws Exception {
        try (var prefill = start(1000)) {
            JsonNode params = new PodClient(prefill.addresses().get(0))
                    .ok(CHAT, openChat(509) + ",'max_tokens':1,'kv_transfer_params':{'do_remote_decode':true}}")
                    .path("kv_transfer_params");

            assertSame(
                    client.post(CHAT, openChat(509) + ",'kv_transfer_params':" + params + WITH_USAGE)
                            .body(),
                    Captures.text("pd-nixl-chat.sse"));
        }
    }

    @Test
    void streamOfAnEngineThatDies() throws Exception {
        String noBlocks = ",'kv_transfer_params':{'do_remote_prefill':true,'remote_block_ids':[[]],"
                + "'remote_engine_id':'e','remote_request_id':'r','remote_host':'127.0.0.1','remote_port':1}";
        String captured = Captures.text("chat-engine-died.sse");

        var response = client.post(CHAT, openChat(409) + noBlocks + WITH_USAGE);

        assertThat(response.statusCode()).isEqualTo(200);
        assertSame(response.body(), captured.substring(captured.indexOf("data: {\"error\"")));
    }

    @Test
    void responseIsAnnouncedBeforeItsPrefillEnds() throws Exception {
        // At this speed the prefill takes over an hour.
        try (var slow = start(0.001);
                Stream<String> lines = new PodClient(slow.addresses().get(0))
                        .lines(RESPONSES, "{'stream':true,'input':'" + "word".repeat(120_000) + "'}")) {
            assertThat(lines.filter(line -> line.startsWith("event")).limit(2).toList())
                    .containsExactly("event: response.created", "event: response.in_progress");
            assertThat(slow.stats().get(0).generatedTokens()).isZero();
        }
    }

    private static SimulatedPod start(double speed) throws IOException {
        return SimulatedPod.start(
                PodSettings.builder().modelNames(List.of("smol")).speed(speed).build());
    }

    private static String openChat(int tokens) {
        return "{'model':'smol','messages':[{'role':'user','content':'" + "word".repeat(tokens - TEMPLATE_TOKENS)
                + "'}]";
    }

    private static void assertSame(String simulated, String captured) {
        assertThat(events(simulated)).containsExactlyElementsOf(events(captured));
    }

    /** The stream's lines, with JSON data as trees so that the order of fields does not matter. */
    private static List<Object> events(String stream) {
        return masked(stream)
                .lines()
                .<Object>map(line -> line.startsWith("data: {") ? json(line.substring("data: ".length())) : line)
                .toList();
    }

    /** An id keeps its prefix, and an empty text stays empty. */
    private static String masked(String text) {
        return text.replaceAll("\"(id|item_id)\":\"([a-z]+[-_])\\w+\"", "\"$1\":\"$2\"")
                .replaceAll("\"(created|created_at)\":\\d+", "\"$1\":0")
                .replaceAll("\"(content|text|delta|message|system_fingerprint)\": ?\"[^\"]+\"", "\"$1\":\"text\"");
    }
}
