package io.epp.server.body.request;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.epp.scheduling.plugins.prefix.ImageEstimate;
import io.epp.scheduling.plugins.prefix.TokenProducer;
import java.awt.image.BufferedImage;
import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.HexFormat;
import javax.imageio.ImageIO;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ImageSizeTest {
    private static final ImageEstimate ESTIMATE = new ImageEstimate(
            ImageEstimate.Mode.DYNAMIC,
            new ImageEstimate.Resolution(640, 360),
            new ImageEstimate.Dynamic(100),
            new ImageEstimate.Fixed(1));

    private static int tokensOf(String url) throws Exception {
        String chat = "{\"messages\":[{\"role\":\"user\",\"content\":[{\"type\":\"image_url\",\"image_url\":{\"url\":\""
                + url + "\"}}]}]}";
        return new BodyParser(10)
                        .read(
                                Api.CHAT_COMPLETIONS,
                                chat.getBytes(StandardCharsets.UTF_8),
                                Dialect.VLLM,
                                () -> new TokenProducer.Estimate(ESTIMATE, null, null))
                        .request()
                        .prompt()
                        .tokens()
                - 1;
    }

    @ParameterizedTest
    @ValueSource(strings = {"png", "jpeg", "gif"})
    void anImageCountsByItsPixels(String format) throws Exception {
        var file = new ByteArrayOutputStream();
        ImageIO.write(new BufferedImage(300, 200, BufferedImage.TYPE_INT_RGB), format, file);
        String url = "data:image/" + format + ";base64," + Base64.getEncoder().encodeToString(file.toByteArray());

        assertThat(tokensOf(url)).isEqualTo(600);
        assertThat(tokensOf(url.replace("/", "\\/"))).isEqualTo(600);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "5650385800000000000000002b0100c70000",
                "5650384c000000002f2bc1310000",
                "56503820000000000000009d012a2c01c800"
            })
    void eachKindOfWebpHasItsSizeInItsFirstChunk(String chunk) throws Exception {
        assertThat(tokensOf(Base64.getEncoder()
                        .encodeToString(HexFormat.of().parseHex("524946460000000057454250" + chunk + "0000"))))
                .isEqualTo(600);
    }

    @Test
    void aLinkCountsAsTheDefaultResolution() throws Exception {
        assertThat(tokensOf("https://example.com/cat.png")).isEqualTo(2304);
    }

    @Property(seed = "19", tries = 500)
    void damagedDataNeverFailsTheRequest(@ForAll byte[] rest, @ForAll boolean isJpeg) throws Exception {
        byte[] head = HexFormat.of().parseHex(isJpeg ? "ffd8ff" : "89504e47");
        assertThat(tokensOf(Base64.getEncoder()
                        .encodeToString(ByteString.copyFrom(head)
                                .concat(ByteString.copyFrom(rest))
                                .toByteArray())))
                .isBetween(1, 16_384);
    }
}
