package io.epp.server.http;

/** What the proxy counts. */
public enum ProxyEvent {
    REQUESTS,
    /** A prefill leg was begun. */
    SPLIT,
    /** It was unreachable, broke off, or answered with a server error or no JSON. */
    PREFILL_FAILED,
    /** An encoder gave no answer, or a server's error. */
    ENCODE_FAILED,
    /** The picker asked for encoders or a peer's cache, which this proxy was not started to use. */
    STAGE_IGNORED,
    /** NIXL's prefill answered without the parameters for a transfer, so decode computed the prompt again. */
    NO_TRANSFER,
    /** A header named a prefill address outside the pool. */
    FORBIDDEN,
    /** A client's body named a peer. */
    FIELDS_DROPPED,
    /** A connection to an engine could not be opened. */
    UNREACHABLE,
    /** An engine closed the connection before its answer was complete. */
    BROKEN_OFF,
    /** The front sent a request to another endpoint, after the first had refused, failed or stalled. */
    RETRIED,
    /** It would have, but the retry budget was spent. */
    RETRY_DENIED
}
