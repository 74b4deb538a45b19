package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import io.envoyproxy.envoy.service.accesslog.v3.AccessLogServiceGrpc;
import io.envoyproxy.envoy.service.accesslog.v3.StreamAccessLogsMessage;
import io.envoyproxy.envoy.service.accesslog.v3.StreamAccessLogsResponse;
import io.grpc.CallOptions;
import io.grpc.stub.ClientCalls;
import org.junit.jupiter.api.Test;

class AccessLogTest {
    @Test
    void logStreamEndsAtALineOfAnotherReplicaSoThatEnvoyOpensItThere() throws Exception {
        Value id = Value.newBuilder().setStringValue("another/1").build();
        var lines = StreamAccessLogsMessage.newBuilder();
        lines.getHttpLogsBuilder()
                .addLogEntryBuilder()
                .getCommonPropertiesBuilder()
                .getMetadataBuilder()
                .putFilterMetadata(
                        "epp.response", Struct.newBuilder().putFields("id", id).build());

        try (var picker = new TestPicker(1)) {
            var log = ClientCalls.blockingClientStreamingCall(
                    picker.channel, AccessLogServiceGrpc.getStreamAccessLogsMethod(), CallOptions.DEFAULT);
            log.write(lines.build());

            assertThat(log.read()).isEqualTo(StreamAccessLogsResponse.getDefaultInstance());
            assertThat(log.read()).isNull();
        }
    }
}
