package io.epp.server;

import static io.epp.server.GatewayStream.COMPLETIONS;
import static io.epp.server.GatewayStream.DESTINATION;
import static io.epp.server.GatewayStream.completion;
import static io.epp.server.GatewayStream.setBy;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.envoyproxy.envoy.extensions.filters.http.ext_proc.v3.ProcessingMode.BodySendMode;
import io.envoyproxy.envoy.service.ext_proc.v3.BodyResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.CommonResponse;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.epp.testing.CapturedLog;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The order and form of the picker's replies in each body mode. */
class ProtocolTest {
    private static final String BODY = completion("hello");

    private TestPicker picker;

    @BeforeEach
    void start() throws Exception {
        picker = new TestPicker(1);
    }

    @AfterEach
    void everyStreamReleasedItsState() throws Exception {
        try (var running = picker) {
            running.awaitIdle();
        }
    }

    private static String destinationInMetadata(ProcessingResponse reply) {
        return reply.getDynamicMetadata()
                .getFieldsOrThrow("envoy.lb")
                .getStructValue()
                .getFieldsOrThrow(DESTINATION)
                .getStringValue();
    }

    @Test
    void f11DuplexAnswersTheHeadersFirstThenStreamsTheBodyInOrder() throws Exception {
        String body = "{ \"z\": 9007199254740993, \"prompt\":\"" + "abcdefg".repeat(30_000) + "\", \"model\":\"m\" }";
        GatewayStream stream = picker.open().headers(COMPLETIONS + "?api-version=1");
        stream.body(body.substring(0, 5), false)
                .body(body.substring(5, 100_000), false)
                .body(body.substring(100_000), true);

        ProcessingResponse first = stream.reply();

        CommonResponse answer = first.getRequestHeaders().getResponse();
        Map<String, String> set = setBy(answer.getHeaderMutation());
        assertThat(set)
                .containsOnlyKeys(DESTINATION, "x-request-id", "content-length")
                .containsEntry(DESTINATION, picker.address(0))
                .containsEntry("content-length", "" + body.length());
        assertThat(UUID.fromString(set.get("x-request-id")).version()).isEqualTo(4);
        assertThat(answer.getClearRouteCache()).isTrue();
        assertThat(destinationInMetadata(first)).isEqualTo(picker.address(0));
        assertThat(stream.returnedBody()).isEqualTo(body);
        assertThat(stream.finish()).isEmpty();
    }

    @Test
    void requestTrailersEndTheBodyWhichThenHasNoEndFlag() throws Exception {
        GatewayStream stream =
                picker.open().headers(COMPLETIONS).body(BODY, false).trailers();

        assertThat(stream.destination()).isEqualTo(picker.address(0));
        var chunk = stream.chunk(ProcessingResponse::getRequestBody);
        assertThat(chunk.getBody().toStringUtf8()).isEqualTo(BODY);
        assertThat(chunk.getEndOfStream()).isFalse();
        assertThat(stream.finish()).singleElement().matches(ProcessingResponse::hasRequestTrailers);
    }

    @Test
    void repeatedEndFlagsAreHarmless() throws Exception {
        GatewayStream stream = picker.open()
                .headers(COMPLETIONS)
                .body(BODY, false)
                .body("", true)
                .body("", true);
        stream.responseHeaders(200, "application/json")
                .responseBody("{}", false)
                .responseBody("", true)
                .responseBody("", true);

        assertThat(stream.destination()).isEqualTo(picker.address(0));
        assertThat(stream.returnedBody()).isEqualTo(BODY);
        assertThat(stream.reply().hasResponseHeaders()).isTrue();
        assertThat(stream.chunk(ProcessingResponse::getResponseBody).getEndOfStream())
                .isFalse();
        assertThat(stream.chunk(ProcessingResponse::getResponseBody).getEndOfStream())
                .isTrue();
        assertThat(stream.finish()).isEmpty();
        assertThat(picker.sum("llm_d_epp_request_total")).isOne();
        assertThat(picker.sum("llm_d_epp_request_duration_seconds_count")).isOne();
    }

    @Test
    void f13BodilessRequestAndResponseEndingInTrailersComplete() throws Exception {
        GatewayStream stream = picker.open().get("/v1/models", "x-request-id", "mine");
        assertThat(setBy(stream.headerChanges())).isEqualTo(Map.of(DESTINATION, picker.address(0)));
        assertThat(picker.inFlight()).containsExactly(1);

        stream.responseHeaders(200, "application/json")
                .responseBody("{}", false)
                .responseTrailers();

        assertThat(stream.reply().hasResponseHeaders()).isTrue();
        assertThat(stream.chunk(ProcessingResponse::getResponseBody).getEndOfStream())
                .isFalse();
        assertThat(stream.reply().hasResponseTrailers()).isTrue();
        assertThat(picker.inFlight()).containsExactly(0);
        assertThat(stream.finish()).isEmpty();
    }

    @Test
    void uploadIsRoutedAtOnceAndRelayedChunkByChunk() throws Exception {
        GatewayStream stream = picker.open().headers("/v1/audio/transcriptions", "content-type", "multipart/form-data");
        assertThat(stream.destination()).isEqualTo(picker.address(0));

        assertThat(stream.body("one", false)
                        .chunk(ProcessingResponse::getRequestBody)
                        .getBody()
                        .toStringUtf8())
                .isEqualTo("one");
        assertThat(stream.body("two", true).returnedBody()).isEqualTo("two");
        assertThat(stream.finish()).isEmpty();
    }

    @ParameterizedTest
    @EnumSource(names = {"BUFFERED", "BUFFERED_PARTIAL"})
    void f12BufferedAnswersTheHeadersAtOnceAndRoutesOnTheBody(BodySendMode mode) throws Exception {
        GatewayStream stream = picker.open().modes(mode).headers(COMPLETIONS);
        assertThat(stream.destination()).isNull();

        ProcessingResponse reply = stream.body(BODY, true).reply();

        CommonResponse answer = reply.getRequestBody().getResponse();
        assertThat(setBy(answer.getHeaderMutation())).isEqualTo(Map.of(DESTINATION, picker.address(0)));
        assertThat(answer.getClearRouteCache()).isTrue();
        assertThat(answer.hasBodyMutation()).isFalse();
        assertThat(destinationInMetadata(reply)).isEqualTo(picker.address(0));
        stream.responseHeaders(200, "application/json").responseBody("{\"usage\":{\"prompt_tokens\":7}}", true);
        assertThat(stream.finish().get(1).getResponseBody()).isEqualTo(BodyResponse.getDefaultInstance());
        assertThat(picker.sum("llm_d_epp_request_input_tokens_sum", "model_name=\"m\""))
                .isEqualTo(7);
    }

    @Test
    void partlyBufferedBodyIsRoutedByLoadNotRefusedAsBroken() throws Exception {
        GatewayStream stream = picker.open()
                .modes(BodySendMode.BUFFERED_PARTIAL)
                .headers(COMPLETIONS)
                .body("{\"pro", false);

        CommonResponse answer = stream.finish().get(1).getRequestBody().getResponse();

        assertThat(setBy(answer.getHeaderMutation())).containsEntry(DESTINATION, picker.address(0));
    }

    @Test
    void f12UnannouncedBufferedModeIsRefusedWithTheFlagThatMendsIt() throws Exception {
        try (var guessing = new TestPicker(1, "--body-wait=1ms")) {
            var refusal = guessing.open().modes(null).headers(COMPLETIONS).refusal();

            assertThat(refusal.getStatus().getCodeValue()).isEqualTo(500);
            assertThat(refusal.getBody().toStringUtf8()).contains("--body-mode", "assumed duplex", "buffered");
            guessing.awaitIdle();
        }
    }

    @Test
    void bodyModeFlagAppliesOnlyToAGatewayThatAnnouncesNothing() throws Exception {
        try (var told = new TestPicker(1, "--body-mode=buffered")) {
            GatewayStream silent = told.open().modes(null).headers(COMPLETIONS);
            assertThat(silent.destination()).isNull();
            assertThat(destinationInMetadata(silent.body(BODY, true).reply())).isEqualTo(told.address(0));

            assertThat(told.post(COMPLETIONS, BODY).destination()).isEqualTo(told.address(0));
        }
        GatewayStream duplex = picker.open().modes(null).headers(COMPLETIONS).body(BODY, true);
        assertThat(duplex.destination()).isEqualTo(picker.address(0));
        assertThat(duplex.returnedBody()).isEqualTo(BODY);
        duplex.finish();
    }

    @ParameterizedTest
    @EnumSource(names = {"STREAMED", "NONE"})
    void modesThatHideTheBodyAreRoutedFromTheHeadersWithOneWarning(BodySendMode mode) throws Exception {
        try (var log = new CapturedLog()) {
            for (int i = 0; i < 2; i++) {
                GatewayStream stream = picker.open().modes(mode).headers(COMPLETIONS);
                assertThat(stream.destination()).isEqualTo(picker.address(0));
                if (mode == BodySendMode.STREAMED) {
                    assertThat(stream.body("{", false).body("}", true).finish())
                            .hasSize(2)
                            .allMatch(reply -> reply.hasRequestBody()
                                    && !reply.getRequestBody().hasResponse());
                } else {
                    assertThat(stream.finish()).isEmpty();
                }
            }
            assertThat(log.warnings())
                    .filteredOn(line -> line.contains("routed by load"))
                    .hasSize(1);
        }
    }

    @Test
    void streamedBodyThatComesEarlyGetsOneReplyAChunkEvenIfItStalls() throws Exception {
        GatewayStream stream = picker.open().modes(BodySendMode.STREAMED);
        stream.draft().getProtocolConfigBuilder().setSendBodyWithoutWaitingForHeaderResponse(true);
        stream.headers(COMPLETIONS).body("{", false).body(" ", false);

        assertThat(stream.destination()).isEqualTo(picker.address(0));
        List<ProcessingResponse> rest = stream.body("}", true).finish();

        assertThat(rest).hasSize(3).allMatch(ProcessingResponse::hasRequestBody);
    }

    @Test
    void observabilityModeGetsNoReplies() throws Exception {
        GatewayStream stream = picker.open();
        stream.draft().setObservabilityMode(true);

        assertThat(stream.get("/v1/models").finish()).isEmpty();
    }

    @Test
    void streamThatSkipsTheHeadersIsToldSo() throws Exception {
        assertThat(picker.open().body(BODY, true).refusal().getBody().toStringUtf8())
                .contains("request_header_mode: SEND");
    }

    @Test
    void f14EventStreamSplitAtEveryOffsetPassesAtOnceAndIsCountedOnce() throws Exception {
        ByteString events = ByteString.copyFromUtf8("""
                data: {"choices":[{"text":"é"}],"usage":null}

                data: {"usage":{"prompt_tokens":12,"completion_tokens":34,"prompt_tokens_details":{"cached_tokens":5}}}

                data: [DONE]

                """);
        for (int offset = 0; offset <= events.size(); offset++) {
            GatewayStream stream = picker.post(COMPLETIONS, BODY);
            stream.destination();
            stream.returnedBody();
            stream.responseHeaders(200, "text/event-stream; charset=utf-8").reply();

            stream.responseBody(events.substring(0, offset), false);
            assertThat(stream.chunk(ProcessingResponse::getResponseBody).getBody())
                    .isEqualTo(events.substring(0, offset));
            stream.responseBody(events.substring(offset), true);
            assertThat(stream.chunk(ProcessingResponse::getResponseBody).getBody())
                    .isEqualTo(events.substring(offset));
            stream.finish();
        }

        int responses = events.size() + 1;
        assertThat(picker.sum("llm_d_epp_request_output_tokens_count")).isEqualTo(responses);
        assertThat(picker.sum("llm_d_epp_request_input_tokens_sum")).isEqualTo(12 * responses);
        assertThat(picker.sum("llm_d_epp_request_output_tokens_sum")).isEqualTo(34 * responses);
        assertThat(picker.sum("llm_d_epp_request_cached_tokens_sum")).isEqualTo(5 * responses);
    }
}
