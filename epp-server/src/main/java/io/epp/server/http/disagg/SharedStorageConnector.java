package io.epp.server.http.disagg;

import io.epp.server.body.request.Api;
import io.epp.server.body.request.JsonObject;
import java.util.function.Predicate;

/** The engines meet in a store, such as LMCache's, where decode finds the blocks by their content. */
public final class SharedStorageConnector extends SequentialConnector {
    public static final SharedStorageConnector INSTANCE = new SharedStorageConnector();

    private static final String THINKING = "thinking";

    private SharedStorageConnector() {}

    @Override
    public String name() {
        return "SHARED_STORAGE";
    }

    @Override
    boolean namesBlocks() {
        return false;
    }

    /** A thinking budget must be under the token limit, and vLLM waives that only for NIXL. It is no part of the prompt. */
    @Override
    Predicate<String> unfitForPrefill(JsonObject body, Api api) {
        JsonObject thinking = api == Api.MESSAGES ? body.object(THINKING) : null;
        boolean hasBudget = thinking != null && thinking.holds("type", "\"enabled\"");
        return field -> hasBudget && field.equals(THINKING);
    }
}
