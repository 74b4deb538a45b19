package io.epp.scheduling.api;

/** How far a streamed answer has come. It moves on while plugins run, and the times are on the picker's clock. */
public interface AnswerProgress {
    /** Of an answer that has not begun. */
    AnswerProgress NONE = new AnswerProgress() {};

    /** The events since the first output, that one included. Most hold one token. */
    default int events() {
        return 0;
    }

    /** Whether the answer has ended without the gateway showing its later chunks. Its events are then an estimate, and {@link #lastAt} is too early. */
    default boolean isPartial() {
        return false;
    }

    /** The size of the body so far. */
    default long bytes() {
        return 0;
    }

    /** {@link RequestSummary#NEVER} before the first output. */
    default long firstAt() {
        return RequestSummary.NEVER;
    }

    /** When the latest event came. */
    default long lastAt() {
        return RequestSummary.NEVER;
    }
}
