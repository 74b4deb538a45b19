package io.epp.sim.pod;

import java.time.Instant;
import tools.jackson.databind.node.ArrayNode;
import tools.jackson.databind.node.JsonNodeFactory;
import tools.jackson.databind.node.ObjectNode;

/** The reply to {@code GET /v1/models}. As in vLLM, a {@code root} is a path that no request may name. */
final class ModelList {
    private ModelList() {}

    static String of(PodSettings settings) {
        ObjectNode list = JsonNodeFactory.instance.objectNode().put("object", "list");
        ArrayNode cards = list.putArray("data");
        String base = settings.modelNames().get(0);
        for (String name : settings.servedNames()) {
            boolean adapter = settings.adapters().contains(name);
            addCard(cards, name, "model")
                    .put("owned_by", "vllm")
                    .put("root", adapter ? "/adapters/" + name : "/models/" + base)
                    .put("parent", adapter ? base : null)
                    .put("max_model_len", adapter ? null : Integer.valueOf(settings.contextTokens()))
                    .set("permission", permissions(name));
        }
        return list.toString();
    }

    /** These have an {@code id} too, which a reader must not take for a model's. */
    private static ArrayNode permissions(String name) {
        ArrayNode permissions = JsonNodeFactory.instance.arrayNode();
        addCard(permissions, "modelperm-" + name, "model_permission")
                .put("allow_create_engine", false)
                .put("allow_sampling", true)
                .put("allow_logprobs", true)
                .put("allow_search_indices", false)
                .put("allow_view", true)
                .put("allow_fine_tuning", false)
                .put("organization", "*")
                .putNull("group")
                .put("is_blocking", false);
        return permissions;
    }

    private static ObjectNode addCard(ArrayNode cards, String id, String kind) {
        return cards.addObject()
                .put("id", id)
                .put("object", kind)
                .put("created", Instant.now().getEpochSecond());
    }
}
