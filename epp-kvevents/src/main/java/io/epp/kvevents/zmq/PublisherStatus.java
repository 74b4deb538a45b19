package io.epp.kvevents.zmq;

import io.epp.datastore.Address;
import org.jspecify.annotations.Nullable;

/**
 * How one endpoint's events are arriving.
 *
 * @param dialled null if the endpoint is not dialled
 * @param messages live and replayed
 * @param lastMessageAt on the subscriber's clock; null if there has been none
 * @param lastError the latest fault, which may be over
 * @param unreadable why the latest batch with any content could not be understood, if so
 */
public record PublisherStatus(
        @Nullable Address dialled,
        boolean connected,
        long messages,
        @Nullable Long lastMessageAt,
        @Nullable String lastError,
        @Nullable String unreadable) {}
