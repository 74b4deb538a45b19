package io.epp.kvevents.wire;

/** The message names the cause and its place, and holds nothing of the payload's content. */
public final class DamagedPayloadException extends Exception {
    DamagedPayloadException(String cause) {
        // No stack trace: a publisher that is misread is misread in every message.
        super(cause, null, false, false);
    }
}
