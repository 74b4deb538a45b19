package io.epp.server.body.response;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import java.util.Arrays;
import java.util.List;

/** What must hold for any response body. Jazzer calls it by this name. */
public final class ResponseFuzzTarget {
    private ResponseFuzzTarget() {}

    /** How it is cut into chunks makes no difference. */
    public static void fuzzerTestOneInput(byte[] body) {
        for (String type : List.of("text/event-stream", "application/json")) {
            assertThat(read(type, body, 1))
                    .isEqualTo(read(type, body, body.length))
                    .isEqualTo(read(type, body, 7));
        }
    }

    private static List<Object> read(String type, byte[] body, int chunkBytes) {
        UsageReader usage = UsageReader.of(type, "", true);
        ModelRestorer restorer = ModelRestorer.of("m", "alias", type, true);
        ByteString passed = ByteString.EMPTY;
        for (int at = 0; at < body.length; at += chunkBytes) {
            ByteString chunk = ByteString.copyFrom(body, at, Math.min(chunkBytes, body.length - at));
            usage.accept(chunk);
            passed = passed.concat(restorer.accept(chunk));
        }
        return Arrays.asList(usage.finish(), passed.concat(restorer.finish()));
    }
}
