package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import io.envoyproxy.envoy.service.ext_proc.v3.ExternalProcessorGrpc;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpHeaders;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingResponse;
import io.grpc.CallOptions;
import io.grpc.ClientCall;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.netty.NettyChannelBuilder;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class BackPressureTest {
    private static final int CHUNKS = 1000;
    private static final int CHUNK_BYTES = 60_000;

    @Test
    void gatewayThatStopsReadingStopsBeingReadUntilItResumes() throws Exception {
        try (var picker = new TestPicker(1)) {
            ManagedChannel channel = NettyChannelBuilder.forAddress("127.0.0.1", picker.server.grpcPort())
                    .usePlaintext()
                    .flowControlWindow(1 << 20)
                    .build();
            var returned = new AtomicLong();
            var call = channel.newCall(ExternalProcessorGrpc.getProcessMethod(), CallOptions.DEFAULT);
            call.start(
                    new ClientCall.Listener<>() {
                        @Override
                        public void onMessage(ProcessingResponse reply) {
                            var mutation = reply.getResponseBody().getResponse().getBodyMutation();
                            returned.addAndGet(
                                    mutation.getStreamedResponse().getBody().size());
                        }
                    },
                    new Metadata());
            call.sendMessage(ProcessingRequest.newBuilder()
                    .setRequestHeaders(HttpHeaders.newBuilder().setEndOfStream(true))
                    .build());
            for (int i = 1; i <= CHUNKS; i++) {
                var chunk = HttpBody.newBuilder()
                        .setBody(ByteString.copyFrom(new byte[CHUNK_BYTES]))
                        .setEndOfStream(i == CHUNKS);
                call.sendMessage(
                        ProcessingRequest.newBuilder().setResponseBody(chunk).build());
            }

            // HTTP/2 shares the connection fairly, so the first stream had every chance while twice its bytes passed.
            for (int i = 0; i < 24; i++) {
                GatewayStream other =
                        new GatewayStream(channel).headers("/upload").body("x".repeat(5_000_000), true);
                other.finish();
            }
            assertThat(call.isReady()).as("the picker has read everything").isFalse();
            assertThat(picker.inFlight()).containsExactly(1);

            call.request(Integer.MAX_VALUE);
            eventually(() -> assertThat(returned).hasValue((long) CHUNKS * CHUNK_BYTES));
            assertThat(picker.inFlight()).containsExactly(0);
            channel.shutdownNow();
        }
    }
}
