package io.epp.server.extproc;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import com.google.protobuf.Struct;
import com.google.protobuf.Value;
import io.envoyproxy.envoy.service.ext_proc.v3.HttpBody;
import io.envoyproxy.envoy.service.ext_proc.v3.ProcessingRequest;
import io.epp.server.request.Rejection;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class MessageBytesTest {
    @Property(seed = "20", tries = 300)
    void decodesAsProtobufDoesButForAResponseChunksMetadata(@ForAll long seed) throws Exception {
        var random = new Random(seed);
        byte[] bytes = new byte[random.nextInt(1 << random.nextInt(17))];
        random.nextBytes(bytes);
        var chunk = HttpBody.newBuilder().setBody(ByteString.copyFrom(bytes)).setEndOfStream(random.nextBoolean());
        var sent = ProcessingRequest.newBuilder();
        switch (random.nextInt(3)) {
            case 0 -> sent.setRequestBody(chunk);
            case 1 -> sent.setResponseBody(chunk);
            default -> sent.getResponseHeadersBuilder().setEndOfStream(true);
        }
        if (random.nextBoolean()) {
            sent.getMetadataContextBuilder()
                    .putFilterMetadata(
                            "envoy.lb",
                            Struct.newBuilder()
                                    .putFields(
                                            "key",
                                            Value.newBuilder()
                                                    .setStringValue("value")
                                                    .build())
                                    .build());
        }
        boolean hasMore = random.nextInt(4) == 0;
        sent.setObservabilityMode(hasMore);

        ProcessingRequest decoded = MessageBytes.decode(sent.build().toByteString());

        assertThat(decoded)
                .isEqualTo((sent.hasResponseBody() && !hasMore ? sent.clearMetadataContext() : sent).build());
    }

    @Test
    void messageThatIsCutShortIsRefused() {
        ByteString whole = ProcessingRequest.newBuilder()
                .setResponseBody(HttpBody.newBuilder().setBody(ByteString.copyFromUtf8("data: x")))
                .build()
                .toByteString();

        assertThatThrownBy(() -> MessageBytes.decode(whole.substring(0, whole.size() - 1)))
                .isInstanceOf(Rejection.class)
                .hasMessageContaining("no ext_proc message");
    }
}
