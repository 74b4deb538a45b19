package io.epp.server.tokens;

import com.google.protobuf.ByteString;
import io.epp.kvevents.TokenChain;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import tools.jackson.core.JacksonException;
import tools.jackson.core.JsonParser;
import tools.jackson.core.JsonToken;
import tools.jackson.core.ObjectReadContext;
import tools.jackson.core.StreamReadConstraints;
import tools.jackson.core.TokenStreamFactory;
import tools.jackson.core.json.JsonFactory;

/** Reads the reply of {@code /tokenize} or of a render route. For one use. */
final class TokenReply {
    private static final int MAX_MEDIA_VALUES = 8192;
    /** Of the strings that are read, which are names and media ids. Others are passed over at any length. */
    private static final int MAX_TEXT_LENGTH = 64 << 10;

    /** A reply may echo a client's field names, which a table of names would keep. */
    private static final JsonFactory JSON = JsonFactory.builder()
            .disable(TokenStreamFactory.Feature.CANONICALIZE_PROPERTY_NAMES)
            .streamReadConstraints(StreamReadConstraints.builder()
                    .maxStringLength(MAX_TEXT_LENGTH)
                    .build())
            .build();

    private final JsonParser json;
    private final Map<Integer, String> mediaAt;
    private final Map<String, List<String>> mediaIds = new HashMap<>();
    private final Map<String, List<Integer>> mediaOffsets = new HashMap<>();
    private int mediaValues;
    private TokenChain chain = new TokenChain();
    private int count = -1;

    private TokenReply(JsonParser json, Map<Integer, String> mediaAt) {
        this.json = json;
        this.mediaAt = mediaAt;
    }

    /**
     * Tokens are hashed as they are read, and not kept. Media may be listed after them, and then it takes a second pass.
     *
     * @throws IOException with a message that quotes nothing, since a reply may echo the prompt
     */
    static TokenReply of(ByteString reply) throws IOException {
        TokenReply first = of(reply, Map.of());
        Map<Integer, String> media = first.mediaByOffset();
        return media.isEmpty() ? first : of(reply, media);
    }

    private static TokenReply of(ByteString reply, Map<Integer, String> mediaAt) throws IOException {
        try (JsonParser json = JSON.createParser(ObjectReadContext.empty(), reply.newInput())) {
            return new TokenReply(json, mediaAt).read();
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
                chain = new TokenChain();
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
        String media = mediaAt.isEmpty() ? null : mediaAt.get(count);
        if (media != null) {
            chain.beginMedia(media);
        }
        // Ids are unsigned, and some simulators use all 32 bits.
        chain.add((int) json.getLongValue());
        count++;
    }

    private void readFeature(String feature) {
        if (feature.equals("mm_hashes")) {
            members(modality -> elements(() -> note(mediaIds, modality, json.getString())));
        } else if (feature.equals("mm_placeholders")) {
            members(modality -> elements(() -> members(field -> {
                if (field.equals("offset")) {
                    note(mediaOffsets, modality, json.getIntValue());
                }
            })));
        }
    }

    int count() {
        return count;
    }

    long[] keys() {
        return chain.keys();
    }

    private Map<Integer, String> mediaByOffset() {
        Map<Integer, String> media = new HashMap<>();
        mediaIds.forEach((modality, ids) -> {
            List<Integer> offsets = mediaOffsets.getOrDefault(modality, List.of());
            for (int i = 0; i < Math.min(ids.size(), offsets.size()); i++) {
                media.put(offsets.get(i), ids.get(i));
            }
        });
        return media;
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

    /** Media past the limit go unnamed, so the prompt matches nothing from there on. */
    private <T> void note(Map<String, List<T>> lists, String modality, T value) {
        if (mediaValues++ < MAX_MEDIA_VALUES) {
            lists.computeIfAbsent(modality, first -> new ArrayList<>()).add(value);
        }
    }
}
