package io.epp.sim.load;

import static io.envoyproxy.envoy.extensions.filters.http.ext_proc.v3.ProcessingMode.BodySendMode.FULL_DUPLEX_STREAMED;
import static io.epp.testing.Eventually.eventually;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.envoyproxy.envoy.type.v3.StatusCode;
import io.epp.datastore.Address;
import io.epp.sim.pod.PodSettings;
import io.epp.sim.pod.SimulatedPod;
import io.epp.sim.workload.Api;
import io.epp.sim.workload.RequestBody;
import io.epp.sim.workload.Text;
import io.epp.sim.workload.WorkloadRequest;
import io.grpc.netty.GrpcSslContexts;
import io.netty.handler.ssl.util.SelfSignedCertificate;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class ExtProcSenderTest {
    private SimulatedPod pod;
    private Address rank;
    private EchoPicker picker;
    private Sender sender;

    @BeforeEach
    void start() throws Exception {
        pod = SimulatedPod.start(PodSettings.builder().ranks(2).speed(1000).build());
        rank = pod.addresses().get(1);
        picker = new EchoPicker(() -> rank + "," + pod.addresses().get(0), null);
        sender = ExtProcSender.plaintext(picker.address());
    }

    @AfterEach
    void stop() {
        sender.close();
        picker.close();
        pod.close();
    }

    @Test
    void requestGoesUnchangedToTheFirstDestinationAndItsAnswerComesBackThroughThePicker() throws Exception {
        byte[] body = body(50_000, 5, true);

        RequestResult result = send(body).get();

        assertThat(result).isEqualTo(new RequestResult(rank, 200, null, result.timeToFirstToken(), 50_000, 0));
        assertThat(result.timeToFirstToken()).isPositive();
        assertThat(picker.received)
                .filteredOn(ProcessingRequest::hasRequestBody)
                .hasSize(4);
        assertThat(picker.received)
                .flatMap(message -> message.getResponseHeaders().getHeaders().getHeadersList())
                .filteredOn(header -> header.getKey().equals(SimulatedPod.BODY_DIGEST_HEADER))
                .map(header -> header.getRawValue().toStringUtf8())
                .containsExactly(HexFormat.of()
                        .formatHex(MessageDigest.getInstance("SHA-256").digest(body)));
        eventually(() -> assertThat(picker.openStreams).hasValue(0));
    }

    @Test
    void onlyTheFirstMessageAnnouncesFullDuplex() throws Exception {
        send(body(10, 2, true)).get();

        ProcessingRequest first = picker.received.remove();
        assertThat(first.getProtocolConfig().getRequestBodyMode()).isEqualTo(FULL_DUPLEX_STREAMED);
        assertThat(first.getProtocolConfig().getResponseBodyMode()).isEqualTo(FULL_DUPLEX_STREAMED);
        assertThat(picker.received).noneMatch(ProcessingRequest::hasProtocolConfig);
    }

    @Test
    void wholeAnswerHasUsageButNoTimeToFirstToken() throws Exception {
        send(body(100, 2, false)).get();

        assertThat(send(body(100, 2, false)).get()).isEqualTo(new RequestResult(rank, 200, null, null, 100, 64));
    }

    @Test
    @SuppressWarnings("deprecation") // Its successor would be one more dependency.
    void selfSignedPickerIsAccepted() throws Exception {
        var certificate = new SelfSignedCertificate("another-name", "EC", 256);
        var tls = GrpcSslContexts.forServer(certificate.certificate(), certificate.privateKey())
                .build();
        try (var securePicker = new EchoPicker(rank::toString, tls);
                var secure = ExtProcSender.tlsWithoutValidation(securePicker.address())) {
            assertThat(secure.send(Api.COMPLETIONS.path(), body(10, 2, true))
                            .get()
                            .failure())
                    .isNull();
        } finally {
            certificate.delete();
        }
    }

    @Test
    void immediateResponseFailsTheRequestWithItsStatusAndMessage() throws Exception {
        var refusal = ProcessingResponse.newBuilder();
        refusal.getImmediateResponseBuilder()
                .setBody(ByteString.copyFromUtf8("{\"error\":{\"message\":\"no endpoint\"}}"))
                .getStatusBuilder()
                .setCode(StatusCode.ServiceUnavailable);
        picker.tamper = reply -> refusal.build();

        assertThat(send(body(10, 2, true)).get()).isEqualTo(RequestResult.failed(null, 503, "HTTP 503: no endpoint"));
        eventually(() -> assertThat(picker.openStreams).hasValue(0));
    }

    @Test
    void engineErrorFailsTheRequestWithItsStatusAndMessage() throws Exception {
        RequestResult result =
                send("{\"prompt\":\"a\",\"max_tokens\":0}".getBytes(UTF_8)).get();

        assertThat(result).isEqualTo(RequestResult.failed(rank, 400, "HTTP 400: max_tokens is 0 but must be positive"));
    }

    @Test
    void pickerThatNamesNoDestinationFailsTheRequest() throws Exception {
        picker.tamper = reply -> reply.hasRequestHeaders()
                ? reply.toBuilder()
                        .setRequestHeaders(reply.getRequestHeaders().toBuilder().clear())
                        .build()
                : reply;

        assertThat(send(body(10, 2, true)).get().failure()).contains("did not set x-gateway-destination-endpoint");
    }

    @Test
    void pickerThatAnswersOutOfOrderFailsTheRequest() throws Exception {
        picker.tamper = reply -> reply.hasRequestHeaders()
                ? ProcessingResponse.newBuilder()
                        .setResponseHeaders(reply.getRequestHeaders())
                        .build()
                : reply;

        assertThat(send(body(10, 2, true)).get().failure()).contains("RESPONSE_HEADERS when REQUEST_HEADERS was due");
    }

    @Test
    void pickerThatLosesResponseBytesFailsTheRequest() throws Exception {
        picker.tamper = reply -> {
            var emptied = reply.toBuilder();
            if (reply.hasResponseBody()) {
                emptied.getResponseBodyBuilder()
                        .getResponseBuilder()
                        .getBodyMutationBuilder()
                        .getStreamedResponseBuilder()
                        .clearBody();
            }
            return emptied.build();
        };

        assertThat(send(body(10, 2, true)).get().failure()).contains("without [DONE]");
    }

    @Test
    void lossOfThePickerFailsTheRequestAndAbortsItAtTheEngine() throws Exception {
        try (var slow = SimulatedPod.start(PodSettings.builder().build())) {
            rank = slow.addresses().get(0);
            var result = send(body(10, 100_000, true));
            eventually(() -> assertThat(slow.stats().get(0).running()).isEqualTo(1));

            picker.close();

            assertThat(result.get().failure()).contains("picker at 127.0.0.1", "ended early");
            eventually(() -> assertThat(slow.stats().get(0).aborted()).isEqualTo(1));
        }
    }

    @Test
    void lossOfTheEngineFailsTheRequestAndEndsItsStream() throws Exception {
        CompletableFuture<RequestResult> result;
        try (var slow = SimulatedPod.start(PodSettings.builder().build())) {
            rank = slow.addresses().get(0);
            result = send(body(10, 100_000, true));
            eventually(() -> assertThat(slow.stats().get(0).running()).isEqualTo(1));
        }

        assertThat(result.get().failure()).contains(rank.toString());
        eventually(() -> assertThat(picker.openStreams).hasValue(0));
    }

    private CompletableFuture<RequestResult> send(byte[] body) {
        return sender.send(Api.COMPLETIONS.path(), body);
    }

    private static byte[] body(int input, int output, boolean streamed) {
        var request = new WorkloadRequest(0, Text.EMPTY.then(1, input), output, Api.COMPLETIONS, streamed);
        return RequestBody.render(request, PodSettings.DEFAULT_MODEL_NAME);
    }
}
