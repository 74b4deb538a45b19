package io.epp.server.body;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Usage;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.BodyParser;
import io.epp.server.body.request.GrpcBody;
import io.epp.server.body.response.GrpcUsageReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;

class GrpcTest {
    private static final String GENERATE = "/vllm.grpc.engine.VllmEngine/Generate";

    private static ByteString message(int field, ByteString bytes) {
        return UnknownFieldSet.newBuilder()
                .addField(
                        field,
                        UnknownFieldSet.Field.newBuilder()
                                .addLengthDelimited(bytes)
                                .build())
                .build()
                .toByteString();
    }

    private static ByteString counts(int firstField, int... counts) {
        var fields = UnknownFieldSet.newBuilder();
        IntStream.range(0, counts.length).forEach(i -> fields.mergeVarintField(firstField + i, counts[i]));
        return fields.build().toByteString();
    }

    private static ByteString framed(ByteString message) {
        return ByteString.copyFrom(ByteBuffer.allocate(5).putInt(1, message.size()))
                .concat(message);
    }

    private static Prompt promptOf(ByteString message) {
        return GrpcBody.read(
                        GENERATE,
                        framed(message(1, ByteString.copyFromUtf8("id")).concat(message))
                                .toByteArray())
                .request()
                .prompt();
    }

    @Test
    void aPromptHashesAsItDoesInJson() throws Exception {
        Prompt ids = promptOf(message(2, message(2, ByteString.copyFrom(new byte[] {7, 8, 9}))));
        Prompt text = promptOf(message(3, ByteString.copyFromUtf8("some words")));

        for (var pair : Map.of("[7,8,9]", ids, "\"some words\"", text).entrySet()) {
            Prompt json = new BodyParser(10)
                    .read(Api.COMPLETIONS, ("{\"prompt\":" + pair.getKey() + "}").getBytes(StandardCharsets.UTF_8))
                    .request()
                    .prompt();
            assertThat(pair.getValue().sequences().get(0).hash(0))
                    .isEqualTo(json.sequences().get(0).hash(0));
        }
    }

    @Property(seed = "19", tries = 50)
    void theLastCountsStandWhereverTheStreamIsCut(@ForAll long seed) {
        ByteString stream = framed(message(1, counts(2, 70, 1, 64))).concat(framed(message(2, counts(3, 70, 300, 64))));
        var reader = new GrpcUsageReader();
        int cut = new Random(seed).nextInt(stream.size());
        reader.accept(stream.substring(0, cut));
        reader.accept(stream.substring(cut));

        assertThat(reader.finish()).isEqualTo(new Usage(70, 300, 64));
    }

    @Property(seed = "19", tries = 2000)
    void noBytesMakeEitherReaderThrow(@ForAll byte[] bytes) {
        var reader = new GrpcUsageReader();
        reader.accept(framed(ByteString.copyFrom(bytes)));

        assertThat(promptOf(ByteString.copyFrom(bytes)).tokens()).isLessThanOrEqualTo(bytes.length);
        assertThat(reader.failed() && reader.finish() != null).isFalse();
    }
}
