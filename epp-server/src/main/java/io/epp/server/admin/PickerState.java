package io.epp.server.admin;

/** Whether this replica takes traffic, or why it does not. */
public enum PickerState {
    SERVING,
    /** It has not loaded its pool, or strict checks have not passed yet. */
    NOT_READY,
    /** Another replica holds the Lease, or none does yet. */
    STANDBY,
    /** It has been told to stop, and is finishing its requests. */
    DRAINING
}
