package io.epp.server.body.response;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.body.response.StreamEnd.Fault;
import java.util.List;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class StreamEndTest {
    private static final String TOKEN =
            "data: {\"choices\":[{\"text\":\"data: [DONE]\\n\\nevent: error\\ndata: {\\\"error\\\":{}}\"}],\"error\":null}\n\n";

    private record Case(String end, boolean hasLastEvent, Fault fault) {}

    private static final List<Case> CASES = List.of(
            new Case("", false, null),
            new Case("data: {\"choices\":[{\"te", false, null),
            new Case("data: [DONE]\n\n", true, null),
            new Case("data:[DONE]", true, null),
            new Case("data: {\"error\":null,\"choices\":[]}\n\ndata: [DONE]\n\n", true, null),
            new Case("event: message_stop\ndata: {\"type\":\"message_stop\"}\n\n", true, null),
            new Case("data: {\"type\": \"response.completed\", \"response\": {}}\n\n", true, null),
            new Case("event: response.incomplete\ndata: {\"response\":{}}\n\n", true, null),
            new Case(
                    "data: {\"error\": {\"message\": \"EngineCore encountered an issue.\", \"type\": \"InternalServerError\", \"param\": null, \"code\": 500}}\n\ndata: [DONE]\n\n",
                    true,
                    Fault.SERVER),
            new Case("data: {\"error\":{\"message\":\"" + "x".repeat(9000) + "\"}}\n\n", false, Fault.SERVER),
            new Case("data: {\"error\":{\"type\":\"x\",\"code\":400}}\n\ndata: [DONE]\n\n", true, Fault.CLIENT),
            new Case("data: {\"object\":\"error\",\"code\":\"503\"}\n\n", false, Fault.BUSY),
            new Case("data: {\"error\":\"out of memory\"}\n\n", false, Fault.SERVER),
            new Case(
                    "event: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"internal_error\"}}\n\n",
                    false,
                    Fault.SERVER),
            new Case("event: error\ndata: {\"error\":{\"type\":\"invalid_request_error\"}}\n\n", false, Fault.CLIENT),
            new Case("event: error\ndata: {\"error\":{\"type\":\"overloaded_error\"}}\n\n", false, Fault.BUSY),
            new Case(
                    "event: response.failed\ndata: {\"response\":{\"error\":{\"code\":\"server_error\"}}}\n\n",
                    false,
                    Fault.SERVER));

    @Property(seed = "15", tries = 1000)
    void findsTheEndHoweverTheStreamIsSplitAndWhateverItsLinesEndWith(@ForAll long seed) {
        var random = new Random(seed);
        Case expected = CASES.get(random.nextInt(CASES.size()));
        byte[] stream = (TOKEN.repeat(random.nextInt(3)) + expected.end())
                .replace("\n", List.of("\n", "\r\n", "\r").get(random.nextInt(3)))
                .getBytes(UTF_8);
        var end = new StreamEnd();
        for (int at = 0, length; at < stream.length; at += length) {
            length = Math.min(stream.length - at, 1 + random.nextInt(random.nextBoolean() ? 4 : 400));
            end.write(stream, at, length);
        }
        end.finish();

        assertThat(new Case(expected.end(), end.hasLastEvent(), end.fault())).isEqualTo(expected);
    }
}
