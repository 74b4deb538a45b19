package io.epp.server.models;

import java.io.IOException;
import java.util.List;
import tools.jackson.core.JacksonException;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** What one engine answers to {@code GET /v1/models}, in its order. */
public record EngineModels(List<Model> models) {
    /**
     * One name that the engine serves.
     *
     * @param root where its weights came from; empty if the list does not say
     * @param parent the base model of an adapter; empty for a base model
     * @param owner the engine's own name, such as vllm; empty if the list does not say
     * @param contextLength 0 if the list does not say
     */
    public record Model(String name, String root, String parent, String owner, long contextLength) {
        public boolean isAdapter() {
            return !parent.isEmpty();
        }
    }

    static EngineModels parse(byte[] reply) throws IOException {
        JsonNode data;
        try {
            data = JsonMapper.shared().readTree(reply).path("data");
        } catch (JacksonException e) {
            throw new IOException("its reply is not JSON", e);
        }
        if (!data.isArray()) {
            throw new IOException("its reply has no list named data");
        }
        return new EngineModels(data.valueStream()
                .filter(model -> !textOf(model, "id").isEmpty())
                .map(model -> new Model(
                        textOf(model, "id"),
                        textOf(model, "root"),
                        textOf(model, "parent"),
                        textOf(model, "owned_by"),
                        Math.max(0, model.path("max_model_len").longValue(0))))
                .toList());
    }

    boolean lists(String name) {
        return models.stream().anyMatch(model -> model.name().equals(name));
    }

    private static String textOf(JsonNode model, String field) {
        return model.path(field).isString() ? model.path(field).stringValue() : "";
    }
}
