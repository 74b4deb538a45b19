package io.epp.server.body.request;

import static io.epp.server.body.request.Outline.NONE;

import io.epp.scheduling.plugins.prefix.ImageEstimate;
import io.epp.scheduling.plugins.prefix.TokenProducer;
import io.epp.scheduling.plugins.prefix.VideoEstimate;
import io.epp.server.body.request.Outline.Kind;
import java.util.List;
import java.util.function.Supplier;

/**
 * Adds what a message says to a prompt. The APIs give their parts many type names but keep the payload under a few
 * keys, so a part is recognised by its keys. One with none of them counts as its JSON.
 */
final class ContentWriter {
    private static final int AUDIO_TOKENS = 512;
    private static final int IMAGE_TOKENS = 1024;
    private static final int FILE_TOKENS = 2048;
    private static final int VIDEO_TOKENS = 4096;

    /** Further media count as two tokens each, or a small body could ask for gigabytes of hashing. */
    private static final int MAX_ESTIMATED_MEDIA = 256;

    /** Bounds the recursion. The deepest real case, text in a document in a tool result, needs six levels. */
    private static final int MAX_NESTING = 8;

    /** Keys that hold text or further parts, in the order of a rendered message. */
    private static final List<Key> CONTENT_KEYS = List.of(
            Key.NAME,
            Key.REASONING,
            Key.REASONING_CONTENT,
            Key.THINKING,
            Key.SUMMARY,
            Key.TEXT,
            Key.CONTENT,
            Key.REFUSAL,
            Key.OUTPUT,
            Key.TOOL_CALLS,
            Key.FUNCTION_CALL,
            Key.FUNCTION);

    /** Keys that hold a tool's arguments, in which no key has a meaning to us. */
    private static final List<Key> ARGUMENT_KEYS = List.of(Key.ARGUMENTS, Key.INPUT);

    private static final List<Medium> MEDIA = List.of(
            new Medium(Key.IMAGE_URL, IMAGE_TOKENS),
            new Medium(Key.IMAGE_EMBEDS, IMAGE_TOKENS),
            new Medium(Key.INPUT_AUDIO, AUDIO_TOKENS),
            new Medium(Key.AUDIO_URL, AUDIO_TOKENS),
            new Medium(Key.AUDIO_EMBEDS, AUDIO_TOKENS),
            new Medium(Key.VIDEO_URL, VIDEO_TOKENS),
            new Medium(Key.FILE, FILE_TOKENS),
            new Medium(Key.FILE_DATA, FILE_TOKENS),
            new Medium(Key.FILE_URL, FILE_TOKENS),
            new Medium(Key.FILE_ID, FILE_TOKENS));

    /** Keys that tell one medium from another, when it is given as an object. */
    private static final List<Key> PAYLOAD_KEYS = List.of(Key.URL, Key.DATA, Key.FILE_DATA, Key.FILE_ID);

    private static final long TEXT_TYPE = PromptWriter.digestOf("text");
    private static final long IMAGE_TYPE = PromptWriter.digestOf("image");
    private static final long INPUT_IMAGE_TYPE = PromptWriter.digestOf("input_image");

    private record Medium(Key key, int tokens) {}

    private final Outline outline;
    private final PromptWriter writer;
    private final Supplier<TokenProducer.Estimate> estimate;
    private int mediaSeen;
    private int mediaTokensLeft = MAX_ESTIMATED_MEDIA * VIDEO_TOKENS;

    ContentWriter(Outline outline, PromptWriter writer, Supplier<TokenProducer.Estimate> estimate) {
        this.estimate = estimate;
        this.outline = outline;
        this.writer = writer;
    }

    /** Adds all that a message holds but its role. */
    void addMessage(int message) {
        addMembers(message, 0);
    }

    /** Adds a string, a part or a list of parts. */
    void addContent(int content) {
        add(content, 0);
    }

    private void add(int node, int nesting) {
        Kind kind = outline.kind(node);
        if (nesting < MAX_NESTING && kind == Kind.ARRAY) {
            for (int part = outline.firstElement(node); part != NONE; part = outline.nextElement(part)) {
                add(part, nesting + 1);
            }
        } else if (nesting >= MAX_NESTING || kind != Kind.OBJECT || outline.isEmpty(node) || !addPart(node, nesting)) {
            writer.value(node);
        }
    }

    /** Like the three methods that it calls, it returns whether it found anything that it knows. */
    private boolean addPart(int part, int nesting) {
        return addMembers(part, nesting) || addSource(part, nesting) || addMedia(part);
    }

    private boolean addMembers(int object, int nesting) {
        boolean found = false;
        for (Key key : CONTENT_KEYS) {
            int member = outline.member(object, key);
            if (member != NONE) {
                add(member, nesting + 1);
                found = true;
            }
        }
        for (Key key : ARGUMENT_KEYS) {
            int member = outline.member(object, key);
            if (member != NONE) {
                writer.value(member);
                found = true;
            }
        }
        return found;
    }

    /** Anthropic's images and documents. A document may be plain text, or further blocks. */
    private boolean addSource(int part, int nesting) {
        int source = outline.member(part, Key.SOURCE);
        if (outline.kind(source) != Kind.OBJECT) {
            return false;
        }
        if (hasType(source, TEXT_TYPE)) {
            writer.value(payload(source));
        } else if (!addMembers(source, nesting)) {
            addEstimate(source, hasType(part, IMAGE_TYPE) ? IMAGE_TOKENS : FILE_TOKENS);
        }
        return true;
    }

    private boolean addMedia(int part) {
        for (Medium medium : MEDIA) {
            int member = outline.member(part, medium.key());
            if (member != NONE) {
                // The responses API names an uploaded image by its file id.
                addEstimate(member, hasType(part, INPUT_IMAGE_TYPE) ? IMAGE_TOKENS : medium.tokens());
                return true;
            }
        }
        return false;
    }

    private void addEstimate(int medium, int tokens) {
        int data = payload(medium);
        int counted =
                mediaSeen++ >= MAX_ESTIMATED_MEDIA ? 2 : Math.max(2, Math.min(mediaTokensLeft, tokensOf(data, tokens)));
        mediaTokensLeft -= counted;
        writer.media(writer.digest(data), counted);
    }

    /** The usual number tells the kind of the medium. */
    private int tokensOf(int data, int usual) {
        ImageEstimate image = usual == IMAGE_TOKENS ? estimate.get().image() : null;
        if (image != null) {
            return image.tokensOf(
                    outline.kind(data) == Kind.STRING ? ImageSize.pixelsAt(outline.body(), outline.offset(data)) : 0);
        }
        VideoEstimate video = usual == VIDEO_TOKENS ? estimate.get().video() : null;
        return video == null ? usual : video.tokens();
    }

    private int payload(int medium) {
        for (Key key : PAYLOAD_KEYS) {
            int member = outline.member(medium, key);
            if (member != NONE) {
                return member;
            }
        }
        return medium;
    }

    private boolean hasType(int object, long typeDigest) {
        int type = outline.member(object, Key.TYPE);
        return type != NONE && writer.digest(type) == typeDigest;
    }
}
