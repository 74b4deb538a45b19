package io.epp.server.models;

import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.TokenStreamFactory;
import tools.jackson.core.exc.JacksonIOException;
import tools.jackson.core.exc.StreamConstraintsException;
import tools.jackson.core.json.JsonFactory;

/** What one engine answers to {@code GET /v1/models}, in its order. */
public record EngineModels(List<Model> models) {
    private static final Set<String> TEXT_FIELDS = Set.of("id", "root", "parent", "owned_by");
    private static final JsonFactory JSON = JsonFactory.builder()
            .disable(TokenStreamFactory.Feature.CANONICALIZE_PROPERTY_NAMES)
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxDocumentLength(4 << 20)
                    .maxStringLength(64 << 10)
                    .build())
            .build();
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

        /** About what it takes on the heap, with its entries in the catalog. */
        long bytes() {
            return 384L + name.length() + root.length() + parent.length() + owner.length();
        }
    }

    /** Keeps nothing of the reply but its models, and fails once those take more than {@code maxBytes}. */
    static EngineModels parse(InputStream reply, long maxBytes) throws IOException {
        try (JsonParser json = JSON.createParser(ObjectReadContext.empty(), reply)) {
            json.nextToken();
            for (String name = json.nextName(); name != null; name = json.nextName()) {
                if (json.nextToken() == JsonToken.START_ARRAY && name.equals("data")) {
                    return readList(json, maxBytes);
                }
                json.skipChildren();
            }
            throw new IOException("its reply has no list named data");
        } catch (StreamConstraintsException e) {
            throw new IOException("its reply is too large: " + e.getOriginalMessage(), e);
        } catch (JacksonIOException e) {
            throw e.getCause();
        } catch (JacksonException e) {
            throw new IOException("its reply is not JSON", e);
        }
    }

    private static EngineModels readList(JsonParser json, long maxBytes) throws IOException {
        List<Model> models = new ArrayList<>();
        long bytes = 0;
        while (json.nextToken() != JsonToken.END_ARRAY) {
            Model model = json.hasToken(JsonToken.START_OBJECT) ? readModel(json) : null;
            json.skipChildren();
            if (model != null && !model.name().isEmpty()) {
                models.add(model);
                bytes += model.bytes();
            }
            if (bytes > maxBytes) {
                throw new IOException("its models would take more than " + maxBytes + " bytes");
            }
        }
        return new EngineModels(List.copyOf(models));
    }

    private static Model readModel(JsonParser json) {
        Map<String, String> texts = new HashMap<>();
        long contextLength = 0;
        for (String field = json.nextName(); field != null; field = json.nextName()) {
            if (json.nextToken() == JsonToken.VALUE_STRING && TEXT_FIELDS.contains(field)) {
                texts.put(field, json.getString());
            } else if (json.currentToken().isNumeric() && field.equals("max_model_len")) {
                contextLength = Math.max(0, (long) json.getDoubleValue());
            }
            json.skipChildren();
        }
        return new Model(
                texts.getOrDefault("id", ""),
                texts.getOrDefault("root", ""),
                texts.getOrDefault("parent", ""),
                texts.getOrDefault("owned_by", ""),
                contextLength);
    }
}
