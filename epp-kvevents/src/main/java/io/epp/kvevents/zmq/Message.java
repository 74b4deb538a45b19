package io.epp.kvevents.zmq;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.kvevents.wire.DamagedPayloadException;
import io.epp.kvevents.wire.EventBatch;
import io.epp.kvevents.wire.EventDecoder;
import java.nio.ByteBuffer;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One numbered batch, live or replayed.
 *
 * @param digest of the payload, which holds a timestamp and so tells two runs of an engine apart
 * @param batch null if the payload is damaged
 * @param damage why; otherwise empty
 */
record Message(
        Topic topic,
        long sequence,
        long digest,
        int bytes,
        @Nullable EventBatch batch,
        String damage) {
    static final String LIVE_FRAMES = "a message is not the three frames of topic, 8-byte sequence and payload";

    private static final int MAX_TOPIC_BYTES = 1024;

    /** Null if the frames are not a publisher's. */
    static @Nullable Message ofLive(List<byte[]> frames) {
        return frames.size() == 3 ? of(frames.get(0), frames) : null;
    }

    /** After the empty first frame, older engines send no topic. Null if the frames are not a replayed batch. */
    static @Nullable Message ofReplayed(List<byte[]> frames) {
        return isReply(frames) ? of(frames.get(frames.size() - 3), frames) : null;
    }

    static boolean isEndOfReplay(List<byte[]> frames) {
        return isReply(frames) && frames.get(frames.size() - 2).length == Long.BYTES && sequenceOf(frames) == -1;
    }

    private static boolean isReply(List<byte[]> frames) {
        return frames.size() == 3 || frames.size() == 4;
    }

    private static long sequenceOf(List<byte[]> frames) {
        byte[] sequence = frames.get(frames.size() - 2);
        return sequence.length == Long.BYTES ? ByteBuffer.wrap(sequence).getLong() : -1;
    }

    private static @Nullable Message of(byte[] topicBytes, List<byte[]> frames) {
        long sequence = sequenceOf(frames);
        if (sequence < 0 || sequence == Long.MAX_VALUE) {
            return null;
        }
        var topic = Topic.parse(new String(topicBytes, 0, Math.min(topicBytes.length, MAX_TOPIC_BYTES), UTF_8));
        byte[] payload = frames.get(frames.size() - 1);
        long digest = Hashing.xxh3_64().hashBytesToLong(payload);
        try {
            return new Message(topic, sequence, digest, payload.length, EventDecoder.decode(payload), "");
        } catch (DamagedPayloadException damage) {
            return new Message(topic, sequence, digest, payload.length, null, String.valueOf(damage.getMessage()));
        }
    }
}
