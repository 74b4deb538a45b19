package io.epp.sim.workload;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class RequestBodyTest {
    @Test
    void equalBlockIdsGiveEqualTextOnBothApis() {
        String chat = render(Api.CHAT, false, 1100, 1L, 2L, 3L)
                .at("/messages/0/content")
                .stringValue();
        String prompt =
                render(Api.COMPLETIONS, false, 1024, 1L, 4L).path("prompt").stringValue();

        assertThat(chat).hasSize(4400);
        assertThat(prompt).hasSize(4096).startsWith(chat.substring(0, 2048));
        assertThat(prompt.substring(2048, 2064)).isNotEqualTo(chat.substring(2048, 2064));
    }

    @Test
    void streamedRequestAsksForUsage() {
        JsonNode body = render(Api.CHAT, true, 1, 1L);

        assertThat(body.path("model").stringValue()).isEqualTo("a \"model\"");
        assertThat(body.path("max_tokens").intValue()).isEqualTo(9);
        assertThat(body.path("stream").booleanValue()).isTrue();
        assertThat(body.at("/stream_options/include_usage").booleanValue()).isTrue();
    }

    private static JsonNode render(Api api, boolean streamed, int tokens, Long... ids) {
        var request = new WorkloadRequest(0, tokens, 9, List.of(ids), api, streamed);
        return JsonMapper.shared().readTree(RequestBody.render(request, "a \"model\""));
    }
}
