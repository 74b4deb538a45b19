package io.epp.kvevents.zmq;

/** The kinds of trouble, each of which is logged once for a publisher. */
enum Fault {
    NO_SOURCE,
    UNREACHABLE,
    DISCONNECTED,
    OVERSIZE,
    UNDECODABLE,
    UNKNOWN_EVENT,
    GAP,
    RESTART,
    REPLAY,
    UNATTRIBUTED,
    UNBOUND,
    REFUSED,
    STALLED,
    DEFERRED,
    INTERNAL
}
