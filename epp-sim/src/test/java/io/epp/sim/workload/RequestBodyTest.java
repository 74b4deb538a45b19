package io.epp.sim.workload;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

class RequestBodyTest {
    @Test
    void equalIdsGiveEqualTextOnBothApis() {
        String chat = render(Api.CHAT, false, Text.EMPTY.then(1, 512).then(2, 588))
                .at("/messages/0/content")
                .stringValue();
        String prompt = render(Api.COMPLETIONS, false, Text.EMPTY.then(1, 512).then(4, 512))
                .path("prompt")
                .stringValue();

        assertThat(chat).hasSize(4400);
        assertThat(prompt).hasSize(4096).startsWith(chat.substring(0, 2048));
        assertThat(prompt.substring(2048, 2064)).isNotEqualTo(chat.substring(2048, 2064));
    }

    @Test
    void streamedRequestAsksForUsage() {
        JsonNode body = render(Api.CHAT, true, Text.EMPTY.then(1, 1));

        assertThat(body.path("model").stringValue()).isEqualTo("a \"model\"");
        assertThat(body.path("max_tokens").intValue()).isEqualTo(9);
        assertThat(body.path("stream").booleanValue()).isTrue();
        assertThat(body.at("/stream_options/include_usage").booleanValue()).isTrue();
    }

    private static JsonNode render(Api api, boolean streamed, Text text) {
        var request = new WorkloadRequest(0, text, 9, api, streamed);
        return JsonMapper.shared().readTree(RequestBody.render(request, "a \"model\""));
    }
}
