package io.epp.server.tokens;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import com.google.protobuf.ByteString;
import io.epp.kvevents.TokenChain;
import java.io.IOException;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TokenReplyTest {
    @Test
    void sglangsListOfOneListIsOnePrompt() throws IOException {
        int[] ids = IntStream.range(0, 40).toArray();

        TokenReply reply =
                TokenReply.of(ByteString.copyFromUtf8("{\"tokens\":[" + Arrays.toString(ids) + "],\"count\":[40]}"));

        assertThat(reply.count()).isEqualTo(40);
        assertThat(reply.keys()).isEqualTo(TokenChain.keysOf(ids));
    }

    private static final int[] TOKENS = IntStream.range(100, 140).toArray();
    private static final String LIST = Arrays.toString(TOKENS);
    private static final String WITH_IMAGE = """
            {"features":{"kwargs_data":{"image":["x"]},"mm_placeholders":{"image":[{"length":8,"offset":20}]},
            "mm_hashes":{"image":["cat"]}},"token_ids":%s}""".formatted(LIST);

    private static long[] keysOf(String reply) throws IOException {
        return TokenReply.of(ByteString.copyFromUtf8(reply)).keys();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "{\"count\":40,\"tokens\":%s,\"token_strs\":null}",
                "{\"sampling_params\":{\"tokens\":[1]},\"token_ids\":%s,\"features\":null}",
                "[{\"token_ids\":%s},{\"token_ids\":[1]}]"
            })
    void everyRoutesReplyGivesTheSameKeys(String shape) throws IOException {
        assertThat(keysOf(shape.formatted(LIST))).containsExactly(TokenChain.keysOf(TOKENS));
    }

    @Test
    void mediaChangeTheKeysFromWhereTheyBegin() throws IOException {
        long upToImage = TokenChain.withMedia(TokenChain.extend(0, TOKENS, 0, 20), "cat");

        assertThat(keysOf(WITH_IMAGE))
                .containsExactly(TokenChain.keysOf(TOKENS)[0], TokenChain.extend(upToImage, TOKENS, 20, 32));
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"", "secret", "{}", "[]", "{\"tokens\":[\"secret\"]}", "{\"tokens\":[1,", "{\"tokens\":null}"})
    void otherRepliesAreRefusedWithoutBeingQuoted(String reply) {
        assertThatThrownBy(() -> keysOf(reply)).isInstanceOf(IOException.class).hasMessageNotContaining("secret");
    }

    @Property(tries = 2000, seed = "1")
    void damagedReplyGivesKeysOrAnIoException(@ForAll long seed) {
        var random = new Random(seed);
        byte[] reply = WITH_IMAGE.getBytes(UTF_8);
        reply[random.nextInt(reply.length)] = (byte) "{}[]\",:-9n\0".charAt(random.nextInt(11));
        byte[] damaged = random.nextBoolean() ? reply : Arrays.copyOf(reply, random.nextInt(reply.length));

        assertThat(catchThrowable(() -> TokenReply.of(ByteString.copyFrom(damaged))))
                .matches(fault -> fault == null || fault instanceof IOException);
    }

    @Test
    void tensorsArePassedOverAtAnyLength() throws IOException {
        assertThat(keysOf(WITH_IMAGE.replace("\"x\"", '"' + "x".repeat(1 << 20) + '"')))
                .isEqualTo(keysOf(WITH_IMAGE));
    }
}
