package io.epp.server.body.response;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.epp.testing.Captures;
import java.util.List;
import java.util.Random;
import java.util.function.IntSupplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class FirstOutputTest {
    /** How many bytes had been read when the output was seen; -1 if it never was. */
    private static int seenAfter(String type, String stream, IntSupplier chunkSizes) {
        var first = new FirstOutput(type, "");
        ByteString bytes = ByteString.copyFromUtf8(stream);
        int seen = -1;
        for (int at = 0; at < bytes.size(); ) {
            int end = Math.min(bytes.size(), at + chunkSizes.getAsInt());
            if (first.isIn(bytes.substring(at, end))) {
                assertThat(seen).as("it is told once").isEqualTo(-1);
                seen = end;
            }
            at = end;
        }
        return seen;
    }

    @ParameterizedTest
    @CsvSource({
        "chat.sse, bey",
        "completions.sse, Magnet",
        "messages.sse, volumes",
        "responses.sse, Refugees",
        "chat-tool-call.sse, get_weather"
    })
    void realStreamsFirstOutputIsItsFirstTokenHoweverItIsCutAndSpelt(String capture, String token) {
        var random = new Random(13);
        String real = ": keep-alive\n\n" + Captures.text(capture);
        for (String stream : List.of(real, real.replace("\n", "\r\n"), real.replaceAll("event: .*\n", ""))) {
            int lineEnd = stream.replace('\r', '\n').indexOf('\n', stream.indexOf(token)) + 1;
            assertThat(seenAfter("text/event-stream", stream, () -> 1)).isEqualTo(lineEnd);
            for (int i = 0; i < 50; i++) {
                assertThat(seenAfter("text/event-stream", stream, () -> 1 + random.nextInt(40)))
                        .isBetween(lineEnd, lineEnd + 39);
            }
        }
    }

    @Test
    void announcementsOfAnySizeAndErrorsAreNoOutput() {
        String echo = "data: {\"response\":{\"instructions\":\"" + "a".repeat(100_000)
                + "\"},\"type\":\"response.created\"}\n\n";
        String stream =
                echo + "event: response.in_progress\n" + echo + "data: {\"error\":{\"code\":500}}\n\ndata: [DONE]\n\n";

        assertThat(seenAfter("text/event-stream", stream, () -> 1000)).isEqualTo(-1);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n",
                "data: {\"choices\":[{\"index\":0,\"token_ids\":[7]}]}\n",
                "data: {\"choices\":[{\"delta\":{\"reasoning\":\"Hm\"}}]}\n",
                "data: {\"text\":\"a\",\"meta_info\":{}}\n",
                "data: not JSON\n",
                "no event stream"
            })
    void otherTokensAndUnknownFormsAreOutput(String stream) {
        assertThat(seenAfter("text/event-stream", stream, () -> 1000)).isEqualTo(stream.length());
    }

    @Test
    void roleIsTheOnlySignOfTheFirstTokenWhenReasoningIsHidden() {
        var first = new FirstOutput("text/event-stream", "", true);

        assertThat(first.isIn(ByteString.copyFromUtf8(": keep-alive\n\n"))).isFalse();
        assertThat(first.isIn(ByteString.copyFromUtf8(Captures.text("chat.sse").split("(?<=\n\n)")[0])))
                .isTrue();
    }

    @Test
    void bodyThatIsNoPlainStreamBeginsWithItsOutput() {
        assertThat(seenAfter("application/json", "{}", () -> 1)).isOne();
        assertThat(new FirstOutput("text/event-stream", "gzip").isIn(ByteString.copyFromUtf8(":")))
                .isTrue();
    }
}
