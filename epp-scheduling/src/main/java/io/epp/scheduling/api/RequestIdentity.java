package io.epp.scheduling.api;

/** Reads from a request whose it is. Session affinity uses the one that its {@code producer} parameter names. */
public interface RequestIdentity extends Plugin {
    /** The identity, or an empty string if the request has none. */
    String of(Request request);
}
