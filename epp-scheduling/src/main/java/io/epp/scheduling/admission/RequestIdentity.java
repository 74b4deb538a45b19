package io.epp.scheduling.admission;

import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.Request;

/** Says whose a request is. */
public interface RequestIdentity extends Plugin {
    /** Empty if the request does not say. */
    String of(Request request);
}
