package io.epp.datastore.scrape;

/** Why a scrape published nothing. */
public enum ScrapeFailure {
    /** No connection could be made. */
    CONNECT,
    /** The handshake failed, or the certificate was refused. */
    TLS,
    /** The whole page did not arrive in time. */
    TIMEOUT,
    /** The answer was neither 200 nor a redirect that may be followed. */
    STATUS,
    /** The page had too many bytes or too many ranks. */
    TOO_LARGE,
    /** The connection ended before the page did. */
    CUT_OFF,
    /** The answer was not HTTP, or was compressed. */
    MALFORMED
}
