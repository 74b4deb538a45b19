package io.epp.server.tokens;

import io.epp.kvevents.TokenChain;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.json.JsonFactory;

/** Reads the reply of {@code /tokenize} or of a render route. For one use. */
final class TokenReply {
    private static final JsonFactory JSON = new JsonFactory();

    private final JsonParser json;
    private final Map<String, List<String>> mediaIds = new HashMap<>();
    private final Map<String, List<Integer>> mediaOffsets = new HashMap<>();
    private int[] tokens = new int[1024];
    private int count = -1;

    private TokenReply(JsonParser json) {
        this.json = json;
    }

    /** @throws IOException with a message that quotes nothing, since a reply may echo the prompt */
    static TokenReply of(byte[] reply) throws IOException {
        try (JsonParser json = JSON.createParser(ObjectReadContext.empty(), reply)) {
            return new TokenReply(json).read();
        } catch (JacksonException e) {
            throw new IOException("its reply is not the JSON that vLLM gives");
        }
    }

    private TokenReply read() throws IOException {
        // Rendering a completion gives a list, with one entry for each prompt.
        if (json.nextToken() == JsonToken.START_ARRAY) {
            json.nextToken();
        }
        members(name -> {
            if ((name.equals("tokens") || name.equals("token_ids")) && json.hasToken(JsonToken.START_ARRAY)) {
                count = 0;
                elements(this::addTokens);
            } else if (name.equals("features")) {
                members(this::readFeature);
            }
        });
        if (count < 0) {
            throw new IOException("its reply has neither tokens nor token_ids");
        }
        return this;
    }

    /** SGLang answers a list of one prompt with a list of lists. */
    private void addTokens() {
        if (json.hasToken(JsonToken.START_ARRAY)) {
            elements(this::addToken);
        } else {
            addToken();
        }
    }

    private void addToken() {
        if (count == tokens.length) {
            tokens = Arrays.copyOf(tokens, count * 2);
        }
        // Ids are unsigned, and some simulators use all 32 bits.
        tokens[count++] = (int) json.getLongValue();
    }

    private void readFeature(String feature) {
        if (feature.equals("mm_hashes")) {
            members(modality -> elements(() -> listOf(mediaIds, modality).add(json.getString())));
        } else if (feature.equals("mm_placeholders")) {
            members(modality -> elements(() -> members(field -> {
                if (field.equals("offset")) {
                    listOf(mediaOffsets, modality).add(json.getIntValue());
                }
            })));
        }
    }

    int count() {
        return count;
    }

    long[] keys() {
        Map<Integer, String> mediaAt = new HashMap<>();
        mediaIds.forEach((modality, ids) -> {
            List<Integer> offsets = listOf(mediaOffsets, modality);
            for (int i = 0; i < Math.min(ids.size(), offsets.size()); i++) {
                mediaAt.put(offsets.get(i), ids.get(i));
            }
        });
        var chain = new TokenChain();
        for (int at = 0; at < count; at++) {
            String id = mediaAt.isEmpty() ? null : mediaAt.get(at);
            if (id != null) {
                chain.beginMedia(id);
            }
            chain.add(tokens[at]);
        }
        return chain.keys();
    }

    /** Stands the parser on each member's value in turn, and skips what the reader leaves. */
    private void members(Consumer<String> reader) {
        if (json.hasToken(JsonToken.START_OBJECT)) {
            for (String name = json.nextName(); name != null; name = json.nextName()) {
                json.nextToken();
                reader.accept(name);
                json.skipChildren();
            }
        }
    }

    private void elements(Runnable reader) {
        if (json.hasToken(JsonToken.START_ARRAY)) {
            while (json.nextToken() != JsonToken.END_ARRAY) {
                reader.run();
                json.skipChildren();
            }
        }
    }

    private static <T> List<T> listOf(Map<String, List<T>> lists, String modality) {
        return lists.computeIfAbsent(modality, first -> new ArrayList<>());
    }
}
