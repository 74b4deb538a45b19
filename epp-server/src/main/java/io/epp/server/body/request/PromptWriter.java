package io.epp.server.body.request;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.dynatrace.hash4j.hashing.HashStream64;
import com.dynatrace.hash4j.hashing.Hasher64;
import com.dynatrace.hash4j.hashing.Hashing;
import com.google.protobuf.ByteString;
import com.google.protobuf.UnsafeByteOperations;
import io.epp.scheduling.api.Prompt;
import io.epp.server.body.JsonString;
import io.epp.server.body.Words;

/** Adds nodes of an outline to a prompt: at their full length, or as a digest where length would mislead. */
final class PromptWriter {
    private static final Hasher64 HASHER = Hashing.xxh3_64();

    private final Outline outline;
    private final Prompt.Builder prompt = new Prompt.Builder();
    private final HashStream64 digest = HASHER.hashStream();
    private final TextWriter toPrompt;
    private final TextWriter toDigest;
    private final byte[] standIns = new byte[Prompt.BLOCK_TOKENS * Prompt.BYTES_PER_TOKEN];

    PromptWriter(Outline outline) {
        this.outline = outline;
        toPrompt = new TextWriter(outline.body(), prompt::text);
        toDigest = new TextWriter(outline.body(), digest::putBytes);
    }

    /** What {@link #digest(int)} gives for a JSON string with that text. */
    static long digestOf(String text) {
        return HASHER.hashBytesToLong(text.getBytes(UTF_8));
    }

    long digest(int node) {
        digest.reset();
        write(node, toDigest);
        return digest.getAsLong();
    }

    /** Adds a string as its text, and any other value as JSON. */
    void value(int node) {
        write(node, toPrompt);
    }

    boolean startsWith(int string, JsonString start) {
        ByteString body = UnsafeByteOperations.unsafeWrap(outline.body());
        return start.endOfText(body, outline.offset(string) + 1) != JsonString.DIFFERENT;
    }

    /** Adds what follows a string's first line break, if it has one. */
    void textAfterFirstLine(int string) {
        toPrompt.afterFirstLine(outline.offset(string));
        toPrompt.flush();
    }

    void token(int id) {
        prompt.tokenId(id);
    }

    /** Adds that many tokens in the place of an image, a sound or a file. */
    void media(long mediaDigest, int tokens) {
        prompt.media(mediaDigest);
        standIn(mediaDigest, tokens);
    }

    /** Adds that many tokens, which differ for different digests. */
    void standIn(long digest, int tokens) {
        // Whole blocks at a time, because a few bytes of body can stand for thousands of tokens.
        int bytes = tokens * Prompt.BYTES_PER_TOKEN;
        for (int at = 0; at < Math.min(bytes, standIns.length); at += Long.BYTES) {
            Words.set(standIns, at, digest);
        }
        for (int left = bytes; left > 0; left -= standIns.length) {
            prompt.text(standIns, 0, Math.min(left, standIns.length));
        }
    }

    void endSequence() {
        prompt.endSequence();
    }

    Prompt build() {
        Prompt built = prompt.build();
        return built.tokens() == 0 ? Prompt.EMPTY : built;
    }

    private void write(int node, TextWriter writer) {
        if (outline.kind(node) == Outline.Kind.STRING) {
            writer.string(outline.offset(node));
        } else {
            writer.json(outline, node);
        }
        writer.flush();
    }
}
