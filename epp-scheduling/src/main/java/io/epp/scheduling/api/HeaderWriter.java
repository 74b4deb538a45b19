package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Sets headers, by lower-case name, once a request is placed. Declaring one is enough to put it to use. */
public interface HeaderWriter extends Plugin {
    default void onRequest(Cycle cycle, Map<String, String> headers) {}

    /** {@code reported} is the address that the gateway says has answered, if it says. */
    default void onResponse(Cycle cycle, Endpoint serving, @Nullable String reported, Map<String, String> headers) {}
}
