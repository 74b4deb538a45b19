package io.epp.server.body.request;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class FormBodyTest {
    private static final String TYPE = "multipart/form-data; boundary=\"edge\"";

    private static byte[] form(String before, String model, String after) {
        return ("--edge\r\nContent-Disposition: form-data; name=\"file\"; filename=\"model\"\r\n\r\n" + before
                        + "\r\n--edge\r\ncontent-disposition: form-data; name=model\r\n\r\n" + model
                        + "\r\n--edge\r\nContent-Disposition: form-data; name=\"models\"\r\n\r\n" + after
                        + "\r\n--edge--\r\n")
                .getBytes(StandardCharsets.UTF_8);
    }

    @Property(seed = "18", tries = 300)
    void onlyTheModelsValueIsReadAndReplaced(@ForAll String before, @ForAll String after) throws Exception {
        FormBody read = FormBody.read(form(before, "whisper-é", after), TYPE);

        assertThat(read.model()).isEqualTo("whisper-é");
        assertThat(read.withModel("new").toByteArray()).isEqualTo(form(before, "new", after));
    }

    @Test
    void aBodyThatIsCutAnywhereIsRefused() {
        byte[] whole = form("sound", "m", "more");
        for (int length = 0; length < whole.length - 2; length++) {
            byte[] cut = Arrays.copyOf(whole, length);
            assertThatThrownBy(() -> FormBody.read(cut, TYPE)).hasMessageContaining("cut short");
        }
        assertThatThrownBy(() -> FormBody.read(whole, "multipart/form-data")).hasMessageContaining("no boundary");
    }
}
