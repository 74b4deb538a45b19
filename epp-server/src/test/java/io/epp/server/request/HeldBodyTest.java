package io.epp.server.request;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class HeldBodyTest {
    @ParameterizedTest
    @CsvSource({
        "65536, 400000, 400000",
        "1000, 60000000, 8000",
        "500000, 60000000, 1048576",
        "8000000, 60000000, 16000000"
    })
    void declaredLengthIsBelievedOnlyALittleBeyondWhatCame(int received, long declared, long held) throws Rejection {
        var limits = new BodyLimits(64 << 20, 1 << 30);

        new HeldBody(limits, declared).append(ByteString.copyFrom(new byte[received]));

        assertThat(limits.heldBytes()).isEqualTo(held);
    }
}
