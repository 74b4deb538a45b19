package io.epp.server.http.disagg;

import io.epp.server.body.request.Api;
import io.epp.server.body.request.JsonObject;
import java.util.function.Predicate;

/** Decode fetches the blocks that prefill holds for it, by the parameters in prefill's answer. */
public final class NixlConnector extends SequentialConnector {
    public static final NixlConnector INSTANCE = new NixlConnector();

    private NixlConnector() {}

    @Override
    public String name() {
        return "NIXLV2";
    }

    @Override
    boolean namesBlocks() {
        return true;
    }

    @Override
    Predicate<String> unfitForPrefill(JsonObject body, Api api) {
        return field -> false;
    }
}
