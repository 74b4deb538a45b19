package io.epp.server.body.request;

import com.dynatrace.hash4j.hashing.HashStream64;
import com.dynatrace.hash4j.hashing.Hashing;
import com.google.protobuf.ByteString;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What decides a request's tokens besides its text, and how to ask a tokenizer for them. */
public final class Rendering {
    /** The fields that chat reads and {@code /tokenize} ignores. Each of their values may give other tokens. */
    private static final List<Key> MISSED_BY_TOKENIZE =
            List.of(Key.TOOL_CHOICE, Key.PARALLEL_TOOL_CALLS, Key.RESPONSE_FORMAT, Key.TRUNCATE_PROMPT_TOKENS);

    /** The further fields by which kinds of request are told apart. */
    private static final List<Key> TEMPLATED = List.of(
            Key.DOCUMENTS, Key.REASONING_EFFORT, Key.TOOLS, Key.CHAT_TEMPLATE, Key.CHAT_TEMPLATE_KWARGS, Key.THINKING);

    /** The fields that can change the tokens, but that the prompt's hashes leave out. */
    private static final List<Key> UNHASHED = List.of(
            Key.TOOL_CHOICE,
            Key.PARALLEL_TOOL_CALLS,
            Key.RESPONSE_FORMAT,
            Key.TRUNCATE_PROMPT_TOKENS,
            Key.TRUNCATION_SIDE,
            Key.TRUNCATION,
            Key.THINKING,
            Key.ADD_SPECIAL_TOKENS,
            Key.ADD_GENERATION_PROMPT,
            Key.CONTINUE_FINAL_MESSAGE);

    private final Api api;
    private final ParsedBody body;
    private final Fields fields;

    public Rendering(Api api, ParsedBody body) {
        this.api = api;
        this.body = body;
        fields = body.fields();
    }

    public Api api() {
        return api;
    }

    /** Whether any tokenizer can know the tokens. None has the history of a stored response. */
    public boolean isPossible() {
        return switch (api) {
            case CHAT_COMPLETIONS, COMPLETIONS, MESSAGES -> true;
            case RESPONSES -> !fields.has(Key.PREVIOUS_RESPONSE_ID) && !fields.has(Key.CONVERSATION);
            default -> false;
        };
    }

    /** Whether {@code /tokenize} takes this API's requests. */
    public boolean suitsTokenize() {
        return api == Api.CHAT_COMPLETIONS || api == Api.COMPLETIONS;
    }

    /** Whether {@code /tokenize} reads all of the request. It misses the older name of a message's reasoning. */
    public boolean isWhollyTokenized() {
        return MISSED_BY_TOKENIZE.stream().noneMatch(this::isSet) && !hasOldReasoning();
    }

    /** The API's path. */
    public String path() {
        return switch (api) {
            case CHAT_COMPLETIONS -> "/v1/chat/completions";
            case MESSAGES -> "/v1/messages";
            case RESPONSES -> "/v1/responses";
            default -> "/v1/completions";
        };
    }

    /** Names the kind of request, such as "/v1/chat/completions with documents, tools". It holds no client's text. */
    public String kind() {
        String set = Stream.concat(
                        Stream.concat(MISSED_BY_TOKENIZE.stream(), TEMPLATED.stream())
                                .filter(this::isSet),
                        Stream.of(Key.REASONING_CONTENT).filter(key -> hasOldReasoning()))
                .map(Key::jsonName)
                .collect(Collectors.joining(", "));
        return set.isEmpty() ? path() : path() + " with " + set;
    }

    /** Two requests with the same prompt hashes have the same tokens only if this is the same too. */
    public long settingsHash() {
        HashStream64 hash = Hashing.xxh3_64().hashStream().putString(path());
        UNHASHED.forEach(key -> fields.get(key).addTo(hash));
        return hash.getAsLong();
    }

    /** With no model, the body names none where the API allows it, since an engine may load an adapter that it is asked about. */
    public ByteString forRenderRoute(@Nullable String model) {
        if (model != null) {
            return body.namesModel() ? body.withModel(model) : body.bytes();
        }
        return api == Api.MESSAGES ? body.bytes() : body.withoutModel();
    }

    /** The body for {@code /tokenize}, which takes only a string prompt and {@code chat_template_kwargs}. */
    public ByteString forTokenize() {
        Map<String, ByteString> set = new HashMap<>();
        if (api == Api.COMPLETIONS) {
            fields.get(Key.PROMPT)
                    .elements()
                    .filter(JsonValue::isString)
                    .findFirst()
                    .ifPresent(only -> set.put(Key.PROMPT.jsonName(), only.bytes()));
        } else if (fields.has(Key.DOCUMENTS) || fields.has(Key.REASONING_EFFORT)) {
            set.put(Key.CHAT_TEMPLATE_KWARGS.jsonName(), templateArguments());
        }
        return body.object().edited(Key.MODEL.jsonName()::equals, set);
    }

    /** What a chat request hands its template. */
    private ByteString templateArguments() {
        JsonObject given =
                Objects.requireNonNullElse(fields.get(Key.CHAT_TEMPLATE_KWARGS).object(), JsonObject.EMPTY);
        Map<String, ByteString> added = new HashMap<>();
        Stream.of(Key.DOCUMENTS, Key.REASONING_EFFORT)
                .filter(fields::has)
                .forEach(key -> added.put(key.jsonName(), fields.get(key).bytes()));
        if (fields.has(Key.REASONING_EFFORT) && !given.has("enable_thinking"::equals)) {
            boolean thinks = !fields.get(Key.REASONING_EFFORT).text().equals("none");
            added.put("enable_thinking", ByteString.copyFromUtf8(Boolean.toString(thinks)));
        }
        return given.edited(name -> false, added);
    }

    private boolean hasOldReasoning() {
        return api == Api.CHAT_COMPLETIONS && fields.isAnywhere(Key.REASONING_CONTENT);
    }

    /** Clients spell out these two defaults, which change nothing. */
    private boolean isSet(Key key) {
        JsonValue value = fields.get(key);
        return value.isPresent()
                && !(key == Key.TOOL_CHOICE && value.text().equals("auto"))
                && !(key == Key.PARALLEL_TOOL_CALLS && value.isOn());
    }
}
