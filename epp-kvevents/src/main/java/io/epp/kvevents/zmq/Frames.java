package io.epp.kvevents.zmq;

import java.util.List;

/**
 * A message as it was read.
 *
 * @param isOversize whether the payload was passed over for its size, which leaves the last part empty
 * @param memory has the limits for reading it
 */
record Frames(List<byte[]> parts, boolean isOversize, EventMemory memory) {
    /** The payload is 1 from the end, the sequence number 2 and the topic 3. */
    byte[] fromEnd(int place) {
        return parts.get(parts.size() - place);
    }
}
