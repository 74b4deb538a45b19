package io.epp.scheduling.api;

import io.epp.datastore.Endpoint;
import java.util.Objects;

/** One endpoint's part in a request. A request that runs whole has only the decode stage. */
public record Stage(String name, Endpoint endpoint) {
    /** The stage that computes the prompt for another endpoint. */
    public static final String PREFILL = "prefill";

    /** A stage that encodes some of the prompt's media for another endpoint. A request may have several. */
    public static final String ENCODE = "encode";

    /** The last stage, which answers the client. */
    public static final String DECODE = "decode";

    public Stage {
        Objects.requireNonNull(name, "a stage needs a name");
        Objects.requireNonNull(endpoint, "a stage needs an endpoint");
    }
}
