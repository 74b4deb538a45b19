package io.epp.server.body.response;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CachedTokensEditorTest {
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void replacesOnlyTheUsagesFigureWhereverTheChunksSplit(boolean events) {
        String json =
                "{\"cached_tokens\":5,\"text\":\"\\\"cached_tokens\\\":6\",\"usage\":{\"prompt_tokens\":4096,\"prompt_tokens_details\":{\"cached_tokens\": %s}}}";
        String form = events ? "data: {}\n\ndata: " + json + "\n\ndata: [DONE]\n\n" : json;
        var body = ByteString.copyFromUtf8(form.formatted(4095));

        for (int cut = 0; cut <= body.size(); cut++) {
            var editor = new CachedTokensEditor(64, events);
            ByteString edited = editor.accept(body.substring(0, cut)).concat(editor.accept(body.substring(cut)));

            assertThat(edited.toStringUtf8()).isEqualTo(form.formatted(64));
        }
    }
}
