package io.epp.server.body.request;

import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import io.epp.scheduling.plugins.prefix.TokenProducer;
import java.util.Map;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Reduces a request body to what the scheduler needs. Any thread may call it. */
public final class BodyParser {
    public static final int DEFAULT_MAX_DEPTH = 1000;

    private final int maxDepth;

    /** Refuses bodies in which more than {@code maxDepth} objects and arrays are open at once. */
    public BodyParser(int maxDepth) {
        if (maxDepth < 1) {
            throw new IllegalArgumentException("--max-json-depth must be at least 1, got " + maxDepth);
        }
        this.maxDepth = maxDepth;
    }

    /**
     * Valid JSON always gives a request. If its shape is unknown the prompt is {@link Prompt#EMPTY}, and the engine
     * judges it. The result shares the array, which must not change afterwards.
     *
     * @throws BadBodyException if the body is not JSON, except on {@link Api#UNKNOWN}, where it need not be
     */
    public ParsedBody read(Api api, byte[] body, Dialect dialect, Supplier<TokenProducer.Estimate> estimate)
            throws BadBodyException {
        Outline outline;
        try {
            outline = OutlineReader.read(body, maxDepth);
        } catch (BadBodyException e) {
            // Python reads UTF-16 and UTF-32 as JSON, so such a body would reach the engine with unchecked fields.
            if (api == Api.UNKNOWN && !Utf8.isWideJson(body)) {
                return new ParsedBody(Request.OPAQUE, body, Fields.NONE);
            }
            throw e;
        }
        Prompt prompt = outline.isComplete() ? prompt(api, outline, dialect, estimate) : Prompt.EMPTY;
        var request = new Request(
                outline.topLevelText(Key.MODEL),
                outline.topLevelText(Key.CACHE_SALT),
                prompt,
                outline.topLevelIsTrue(Key.STREAM),
                api.generates() && prompt.tokens() > 0,
                maxOutputTokens(outline),
                0,
                Map.of());
        return new ParsedBody(request, body, outline.fields());
    }

    /** The same, with media of the usual sizes. */
    public ParsedBody read(Api api, byte[] body, Dialect dialect) throws BadBodyException {
        return read(api, body, dialect, () -> TokenProducer.Estimate.USUAL);
    }

    /** The same, for vLLM. */
    public ParsedBody read(Api api, byte[] body) throws BadBodyException {
        return read(api, body, Dialect.VLLM);
    }

    /** The most heap that reading a body of that size takes at once, besides the body. Nothing is shared between reads. */
    public static long peakBytes(long bodyBytes) {
        // Each medium stands for thousands of tokens, so a small body may need far more hashes than it has bytes.
        long ofSmall = 8 * bodyBytes + Math.min(100 * bodyBytes, 512 << 10) + (16 << 10);
        // A larger body is bounded by the slots that its size allows it, and the largest by the most that any may have.
        return Math.min(ofSmall, Math.min(bodyBytes + (7 << 20), bodyBytes / 4 + (26 << 20)));
    }

    /** Null if the bytes are JSON, but no object. */
    public @Nullable JsonObject object(byte[] body) throws BadBodyException {
        Outline outline = OutlineReader.read(body, maxDepth);
        return outline.kind(Outline.ROOT) == Outline.Kind.OBJECT ? JsonObject.rootOf(outline.fields()) : null;
    }

    private static int maxOutputTokens(Outline outline) {
        int limit = outline.topLevelCount(Key.MAX_COMPLETION_TOKENS);
        return limit > 0
                ? limit
                : Math.max(outline.topLevelCount(Key.MAX_TOKENS), outline.topLevelCount(Key.MAX_OUTPUT_TOKENS));
    }

    private static Prompt prompt(Api api, Outline outline, Dialect dialect, Supplier<TokenProducer.Estimate> estimate) {
        return switch (api) {
            case CHAT_COMPLETIONS -> new ChatPrompt(outline, dialect, estimate).ofMessages(Key.MESSAGES);
            case MESSAGES -> new ChatPrompt(outline, dialect, estimate).ofAnthropicMessages();
            case RESPONSES -> new ChatPrompt(outline, dialect, estimate).ofResponseInput();
            case CONVERSATIONS -> new ChatPrompt(outline, dialect, estimate).ofMessages(Key.ITEMS);
            case COMPLETIONS, IMAGE_GENERATIONS -> new PlainPrompt(outline).of(Key.PROMPT);
            case EMBEDDINGS ->
                outline.has(Key.INPUT)
                        ? new PlainPrompt(outline).of(Key.INPUT)
                        : new ChatPrompt(outline, dialect, estimate).ofMessages(Key.MESSAGES);
            case VLLM_GENERATE -> new PlainPrompt(outline, Key.FEATURES).of(Key.TOKEN_IDS);
            case SGLANG_GENERATE ->
                new PlainPrompt(outline, Key.IMAGE_DATA, Key.AUDIO_DATA, Key.VIDEO_DATA)
                        .of(outline.has(Key.TEXT) ? Key.TEXT : Key.INPUT_IDS);
            case COUNT_TOKENS, UNKNOWN -> Prompt.EMPTY;
        };
    }
}
