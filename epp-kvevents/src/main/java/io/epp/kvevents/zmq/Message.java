package io.epp.kvevents.zmq;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.kvevents.wire.DamagedPayloadException;
import io.epp.kvevents.wire.EventBatch;
import io.epp.kvevents.wire.EventDecoder;
import java.nio.ByteBuffer;
import org.jspecify.annotations.Nullable;

/**
 * One numbered batch, live or replayed.
 *
 * @param digest of the payload, which holds a timestamp and so tells two runs of an engine apart
 * @param bytes about what it takes on the heap
 * @param batch null if the payload is damaged
 * @param damage why; otherwise empty
 * @param isOversize whether the only damage is that the payload was too large to read
 */
record Message(
        Topic topic,
        long sequence,
        long digest,
        long bytes,
        @Nullable EventBatch batch,
        String damage,
        boolean isOversize) {
    static final String LIVE_FRAMES = "a message is not the three frames of topic, 8-byte sequence and payload";

    private static final int OWN_BYTES = 256;

    /** Null if the frames are not a publisher's. */
    static @Nullable Message ofLive(Frames frames) {
        return frames.parts().size() == 3 ? of(frames) : null;
    }

    /** After the empty first frame, older engines send no topic. Null if the frames are not a replayed batch. */
    static @Nullable Message ofReplayed(Frames frames) {
        return isReply(frames) ? of(frames) : null;
    }

    static boolean isEndOfReplay(Frames frames) {
        return isReply(frames) && frames.fromEnd(2).length == Long.BYTES && sequenceOf(frames) == -1;
    }

    private static boolean isReply(Frames frames) {
        return frames.parts().size() == 3 || frames.parts().size() == 4;
    }

    private static long sequenceOf(Frames frames) {
        byte[] sequence = frames.fromEnd(2);
        return sequence.length == Long.BYTES ? ByteBuffer.wrap(sequence).getLong() : -1;
    }

    private static @Nullable Message of(Frames frames) {
        long sequence = sequenceOf(frames);
        if (sequence < 0 || sequence == Long.MAX_VALUE) {
            return null;
        }
        var topic = Topic.parse(new String(frames.fromEnd(3), UTF_8));
        long bytes = OWN_BYTES + 2L * frames.fromEnd(3).length;
        if (frames.isOversize()) {
            String cause = "a message is larger than the limit of "
                    + frames.memory().maxMessageBytes() + " bytes, and was dropped";
            return new Message(topic, sequence, 0, bytes, null, cause, true);
        }
        byte[] payload = frames.fromEnd(1);
        long digest = Hashing.xxh3_64().hashBytesToLong(payload);
        try {
            EventBatch batch = EventDecoder.decode(payload, frames.memory().maxDecodedBytes());
            return new Message(topic, sequence, digest, bytes + batch.bytes(), batch, "", false);
        } catch (DamagedPayloadException damage) {
            return new Message(topic, sequence, digest, bytes, null, String.valueOf(damage.getMessage()), false);
        }
    }
}
