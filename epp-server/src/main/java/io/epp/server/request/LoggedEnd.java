package io.epp.server.request;

/**
 * How a response ended, by the gateway's access log.
 *
 * @param bodyBytes how much of the body reached the client
 */
public record LoggedEnd(How how, long bodyBytes) {
    public enum How {
        COMPLETED,
        /** The engine closed or reset its connection before the end. */
        BROKEN_OFF,
        /** The client left, or the gateway ended the response for a reason of its own. */
        CUT_SHORT
    }
}
