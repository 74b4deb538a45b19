package io.epp.sim.workload;

import static io.epp.scheduling.api.Prompt.BYTES_PER_TOKEN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.util.SplittableRandom;
import tools.jackson.databind.json.JsonMapper;

/** Gives a request its text: three-letter words, one a token, that depend only on the id of their passage. */
public final class RequestBody {
    private RequestBody() {}

    /** The JSON to post to the path of the request's API. A streamed request asks for usage. */
    public static byte[] render(WorkloadRequest request, String model) {
        boolean chat = request.api() == Api.CHAT;
        byte[] head = ("{\"model\":" + JsonMapper.shared().writeValueAsString(model)
                        + ",\"max_tokens\":" + request.outputTokens()
                        + (request.streamed() ? ",\"stream\":true,\"stream_options\":{\"include_usage\":true}" : "")
                        + (chat ? ",\"messages\":[{\"role\":\"user\",\"content\":\"" : ",\"prompt\":\""))
                .getBytes(UTF_8);
        byte[] tail = (chat ? "\"}]}" : "\"}").getBytes(UTF_8);
        var body = ByteBuffer.allocate(head.length + request.inputTokens() * BYTES_PER_TOKEN + tail.length);
        body.put(head);
        request.prompt().passages().forEach(passage -> writeWords(passage, body));
        return body.put(tail).array();
    }

    private static void writeWords(Text.Passage passage, ByteBuffer body) {
        var random = new SplittableRandom(passage.id());
        for (int i = 0; i < passage.tokens(); i++) {
            // Four random bits in each of three bytes select a letter from a to p.
            body.putInt((random.nextInt() & 0x0F0F0F00) + 0x61616120);
        }
    }
}
