package io.epp.server.http.disagg;

import com.google.protobuf.ByteString;
import io.epp.server.body.request.Api;
import io.epp.server.body.request.Dialect;
import io.epp.server.body.request.JsonObject;
import io.epp.server.http.Target;
import org.jspecify.annotations.Nullable;

/** How the engines hand KV over, and so how a split request's legs are run. Each is one subclass. */
public abstract class Connector {
    Connector() {}

    /** Its name in the log. */
    public abstract String name();

    /** Whose rules say what one hand-over can carry. */
    public abstract Dialect dialect();

    /** Sends the first leg, or both, of a request that may be split. */
    abstract void runLegs(Forwarding forwarding, Target prefill, Api api, JsonObject body);

    /** A pod with both roles gets other pods' prefill legs through its sidecar. Null if the body is no such leg. */
    abstract @Nullable ByteString asPrefillLeg(JsonObject body, Api api, String ownIp);
}
