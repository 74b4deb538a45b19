package io.epp.server.body;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;

class PiecesTest {
    @Property(seed = "16", tries = 100)
    void joinsPiecesOfAnySizeInOrderAndPacksTheShortOnes(@ForAll long seed) {
        var random = new Random(seed);
        byte[] whole = new byte[random.nextInt(100_000)];
        random.nextBytes(whole);
        var pieces = new Pieces();
        for (int at = 0, size; at < whole.length; at += size) {
            size = Math.min(whole.length - at, random.nextInt(random.nextInt(50) == 0 ? 5000 : 20));
            pieces.add(ByteString.copyFrom(whole, at, size));
            assertThat(pieces.size()).isEqualTo(at + size);
        }
        assertThat(pieces.toByteString().toByteArray()).isEqualTo(whole);
        assertThat(pieces.toByteString().asReadOnlyByteBufferList()).hasSizeLessThan(4 + whole.length / 500);
    }
}
