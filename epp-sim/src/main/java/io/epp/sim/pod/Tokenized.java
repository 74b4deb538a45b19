package io.epp.sim.pod;

import static io.epp.scheduling.api.Prompt.BYTES_PER_TOKEN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** One prompt's token ids, and the media items among them. It changes only while a request is parsed. */
final class Tokenized {
    /** An image, sound or video takes this many placeholders whatever its size in the body. */
    static final int MEDIA_TOKENS = 256;

    /** A prime, so texts that differ in one byte never share an id, of about a real vocabulary's size. */
    private static final int VOCABULARY = 131_071;

    private static final int PLACEHOLDER = VOCABULARY;
    /** No text within the body limit reaches it, but a great many media parts could. */
    private static final int MAX_TOKENS = SimulatedPod.MAX_BODY_BYTES / BYTES_PER_TOKEN;

    /** The offset is that of its first placeholder. */
    record Media(String modality, String id, int offset) {}

    private final List<Media> media = new ArrayList<>();
    private int[] ids = new int[64];
    private int length;

    int length() {
        return length;
    }

    int[] ids(int from, int to) {
        return Arrays.copyOfRange(ids, from, to);
    }

    List<Media> media() {
        return media;
    }

    /** The text ends its last token, so whatever is added later leaves the ids so far as they are. */
    void addText(String text) throws ApiError {
        byte[] bytes = text.getBytes(UTF_8);
        for (int start = 0; start < bytes.length; start += BYTES_PER_TOKEN) {
            int packed = 0;
            for (int i = start; i < Math.min(start + BYTES_PER_TOKEN, bytes.length); i++) {
                packed = packed << Byte.SIZE | Byte.toUnsignedInt(bytes[i]);
            }
            addToken(Integer.remainderUnsigned(packed, VOCABULARY));
        }
    }

    void addMedia(String modality, String id) throws ApiError {
        media.add(new Media(modality, id, length));
        for (int i = 0; i < MEDIA_TOKENS; i++) {
            addToken(PLACEHOLDER);
        }
    }

    /** Drops tokens from the start, or else from the end, until at most that many are left. */
    void truncate(int limit, boolean fromStart) {
        int dropped = Math.max(0, length - limit);
        int shift = fromStart ? dropped : 0;
        length -= dropped;
        System.arraycopy(ids, shift, ids, 0, length);
        media.replaceAll(item -> new Media(item.modality(), item.id(), item.offset() - shift));
        media.removeIf(item -> item.offset() >= length || item.offset() + MEDIA_TOKENS <= 0);
    }

    void addToken(int id) throws ApiError {
        if (length == MAX_TOKENS) {
            throw ApiError.badRequest(null, "The prompt has more than " + MAX_TOKENS + " tokens.");
        }
        if (length == ids.length) {
            ids = Arrays.copyOf(ids, 2 * length);
        }
        ids[length++] = id;
    }
}
