package io.epp.datastore;

/** Whether a scraped value can be relied on. */
public enum SignalState {
    FRESH,
    /** The last page had it, but that page is too old. */
    STALE,
    /** The last page did not have it, or no page has been read yet. */
    ABSENT
}
