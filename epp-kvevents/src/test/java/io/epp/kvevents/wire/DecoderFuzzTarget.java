package io.epp.kvevents.wire;

import io.epp.kvevents.KvEvent;

/** What must hold for any bytes. Jazzer calls it by this name. */
public final class DecoderFuzzTarget {
    private DecoderFuzzTarget() {}

    public static void fuzzerTestOneInput(byte[] payload) {
        isAccepted(payload);
    }

    /** Throws if the decoder throws anything else, quotes the payload, or returns more values than it has bytes. */
    static boolean isAccepted(byte[] payload) {
        EventBatch batch;
        try {
            batch = EventDecoder.decode(payload);
        } catch (DamagedPayloadException damage) {
            if (!damage.getMessage().matches("[\\w ,:']{10,150}")) {
                throw new AssertionError("odd cause: " + damage.getMessage(), damage);
            }
            return false;
        }
        long values = batch.events().size() + batch.unknownTypes().size() + batch.unknownFields();
        for (KvEvent event : batch.events()) {
            if (event instanceof KvEvent.Stored stored) {
                values += stored.hashes().length
                        + stored.tokens().length
                        + stored.extraKeys().size();
            } else if (event instanceof KvEvent.Removed removed) {
                values += removed.hashes().length;
            }
        }
        if (values > payload.length) {
            throw new AssertionError(values + " values from " + payload.length + " bytes");
        }
        return true;
    }
}
