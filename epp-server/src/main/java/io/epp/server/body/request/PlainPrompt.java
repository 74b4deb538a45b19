package io.epp.server.body.request;

import static io.epp.server.body.request.Outline.NONE;
import static io.epp.server.body.request.Outline.ROOT;

import io.epp.scheduling.api.Prompt;
import io.epp.server.body.request.Outline.Kind;
import java.util.Arrays;

/** Reads a prompt that has no chat template: text, token ids, or a batch of either. For one use. */
final class PlainPrompt {
    private static final long NOT_A_TOKEN = -1;
    private static final long MAX_ID = 0xFFFF_FFFFL;

    private final Outline outline;
    private final PromptWriter writer;
    private final long[] mediaDigests;

    /** The prompt holds only placeholders for what is under {@code mediaKeys}, so their digests go before it. */
    PlainPrompt(Outline outline, Key... mediaKeys) {
        this.outline = outline;
        writer = new PromptWriter(outline);
        mediaDigests = Arrays.stream(mediaKeys)
                .mapToInt(key -> outline.member(ROOT, key))
                .filter(media -> !outline.isEmpty(media))
                .mapToLong(writer::digest)
                .toArray();
    }

    Prompt of(Key key) {
        int input = outline.member(ROOT, key);
        if (outline.isEmpty(input)) {
            return Prompt.EMPTY;
        }
        boolean batch = outline.kind(input) == Kind.ARRAY && outline.kind(outline.firstElement(input)) != Kind.LITERAL;
        boolean understood = batch ? addBatch(input) : addSequence(input);
        return understood ? writer.build() : Prompt.EMPTY;
    }

    private boolean addBatch(int batch) {
        for (int input = outline.firstElement(batch); input != NONE; input = outline.nextElement(input)) {
            if (!addSequence(input)) {
                return false;
            }
        }
        return true;
    }

    private boolean addSequence(int input) {
        for (long digest : mediaDigests) {
            writer.media(digest, 1);
        }
        if (outline.kind(input) == Kind.STRING) {
            writer.value(input);
        } else if (outline.kind(input) != Kind.ARRAY || !addTokens(input)) {
            return false;
        }
        writer.endSequence();
        return true;
    }

    private boolean addTokens(int array) {
        for (int node = outline.firstElement(array); node != NONE; node = outline.nextElement(node)) {
            long id = tokenId(outline.body(), outline.offset(node));
            if (id == NOT_A_TOKEN) {
                return false;
            }
            writer.token((int) id);
        }
        return true;
    }

    private static long tokenId(byte[] body, int offset) {
        long id = 0;
        int at = offset;
        while (body[at] >= '0' && body[at] <= '9' && id <= MAX_ID) {
            id = id * 10 + (body[at++] - '0');
        }
        boolean whole = at > offset && body[at] != '.' && body[at] != 'e' && body[at] != 'E';
        return whole && id <= MAX_ID ? id : NOT_A_TOKEN;
    }
}
