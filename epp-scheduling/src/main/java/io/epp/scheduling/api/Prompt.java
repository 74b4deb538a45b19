package io.epp.scheduling.api;

import com.dynatrace.hash4j.hashing.Hasher64;
import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.kvevents.TokenChain;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * A prompt reduced to its length and to chained hashes of its blocks: equal hashes mean equal prompts up to there.
 * No tokenizer is involved; four bytes of text count as one token.
 */
public final class Prompt {
    public static final int BYTES_PER_TOKEN = 4;
    public static final int BLOCK_TOKENS = 64;
    /** An engine prefills about this many tokens in the time of one step, so a shorter match saves nothing. */
    public static final int MIN_USEFUL_TOKENS = 256;

    public static final Prompt EMPTY = new Prompt(List.of(), 0, new long[0], null);

    /** The blocks that {@link #head} keeps: 131,072 tokens. */
    public static final int HEAD_BLOCKS = 2048;

    private static final int MAX_MEDIA = 256;
    private static final int HEAD_SEQUENCES = 16;
    private static final int SEQUENCE_BYTES = 48;

    /** A batch's further prompts count towards its length but are not hashed. */
    private static final int MAX_SEQUENCES = 256;

    private final List<Sequence> sequences;
    private final int tokens;

    private final long[] media;
    private final @Nullable TokenKeys tokenKeys;

    private Prompt(List<Sequence> sequences, int tokens, long[] media, @Nullable TokenKeys tokenKeys) {
        this.media = media;
        this.tokenKeys = tokenKeys;
        this.sequences = sequences;
        this.tokens = tokens;
    }

    /** A prompt of one sequence whose hashes are already known: one for each started block. */
    public static Prompt ofHashes(long[] hashes, int tokens) {
        return new Prompt(List.of(new Sequence(hashes, tokens)), tokens, EMPTY.media, null);
    }

    /** How many blocks that many tokens start. */
    public static int blocksOf(int tokens) {
        return (int) (((long) tokens + BLOCK_TOKENS - 1) / BLOCK_TOKENS);
    }

    /** One for most requests; several for a batch of completion or embedding inputs. */
    public List<Sequence> sequences() {
        return sequences;
    }

    /** The length of all sequences together. */
    public int tokens() {
        return tokens;
    }

    public boolean hasMedia() {
        return media.length > 0;
    }

    /** A hash of each of its first 256 distinct images, sounds and files. */
    public LongStream media() {
        return Arrays.stream(media);
    }

    /** Null unless the prompt is one sequence, given as token ids or since tokenized. */
    public @Nullable TokenKeys tokenKeys() {
        return tokenKeys;
    }

    /** The same prompt, now that its tokens are known. Keys that stand for nothing are left out. */
    public Prompt withTokenKeys(TokenKeys keys) {
        return keys.keys().length == 0 || sequences.size() != 1 ? this : new Prompt(sequences, tokens, media, keys);
    }

    /** A prompt of the same length, with no token keys and at most {@link #HEAD_BLOCKS} hashes, for an open request to keep. */
    public Prompt head() {
        List<Sequence> kept = new ArrayList<>(1);
        int blocks = 0;
        for (Sequence sequence : sequences) {
            blocks += Math.min(sequence.blocks(), HEAD_BLOCKS);
            if (blocks > HEAD_BLOCKS || kept.size() == HEAD_SEQUENCES) {
                break;
            }
            kept.add(sequence.head());
        }
        return tokenKeys == null && kept.equals(sequences) ? this : new Prompt(List.copyOf(kept), tokens, media, null);
    }

    /** An estimate of the memory that its hashes and keys take. */
    public long heapBytes() {
        long bytes = (long) Long.BYTES * (media.length + (tokenKeys == null ? 0 : tokenKeys.keys().length));
        for (Sequence sequence : sequences) {
            bytes += SEQUENCE_BYTES + (long) Long.BYTES * sequence.blocks();
        }
        return bytes;
    }

    /** One run of tokens that an engine caches from its start. */
    public static final class Sequence {
        private final long[] hashes;
        private final int tokens;

        /** Shared by all that keep it. A race only makes a second one. */
        private @Nullable Sequence head;

        private Sequence(long[] hashes, int tokens) {
            this.hashes = hashes;
            this.tokens = tokens;
        }

        public int tokens() {
            return tokens;
        }

        /** How many blocks of {@link #BLOCK_TOKENS} it has; the last may be partial. */
        public int blocks() {
            return hashes.length;
        }

        /** The hash of everything up to the end of that block. */
        public long hash(int block) {
            return hashes[block];
        }

        /** Its first {@link #HEAD_BLOCKS} blocks. */
        public Sequence head() {
            if (hashes.length <= HEAD_BLOCKS) {
                return this;
            }
            if (head == null) {
                head = new Sequence(Arrays.copyOf(hashes, HEAD_BLOCKS), HEAD_BLOCKS * BLOCK_TOKENS);
            }
            return head;
        }

        /** How many blocks, from the first, the two have in common. */
        public int sharedBlocks(Sequence other) {
            int shared = 0;
            int atMost = Math.min(hashes.length, other.hashes.length);
            if (atMost == 0 || hashes[0] != other.hashes[0]) {
                return 0;
            }
            while (shared < atMost) {
                int middle = (shared + atMost + 1) >>> 1;
                if (hashes[middle - 1] == other.hashes[middle - 1]) {
                    shared = middle;
                } else {
                    atMost = middle - 1;
                }
            }
            return shared;
        }
    }

    /** Hashes bytes as they come; how they are split between calls makes no difference. For one thread. */
    public static final class Builder {
        private static final Hasher64 HASHER = Hashing.xxh3_64();
        private static final int BLOCK_BYTES = BLOCK_TOKENS * BYTES_PER_TOKEN;

        private final List<Sequence> sequences = new ArrayList<>();
        private final byte[] block = new byte[BLOCK_BYTES];
        private long[] hashes = new long[16];
        private int blocks;
        private int filled;
        private long tokens;
        private final Set<Long> media = new LinkedHashSet<>(0);
        private @Nullable TokenChain ids;
        private long idCount;

        /** Adds UTF-8 text. */
        public Builder text(byte[] bytes, int offset, int length) {
            int at = offset;
            int end = offset + length;
            while (at < end) {
                int taken = Math.min(BLOCK_BYTES - filled, end - at);
                System.arraycopy(bytes, at, block, filled, taken);
                at += taken;
                advance(taken);
            }
            return this;
        }

        /** Adds one of the engine's own tokens. A prompt of nothing else needs no tokenizer. */
        public Builder tokenId(int id) {
            if (ids == null) {
                ids = new TokenChain();
            }
            ids.add(id);
            idCount++;
            return token(id);
        }

        /** Notes that some of the tokens stand for an image, a sound or a file. */
        public Builder media() {
            return media(0);
        }

        /** The same, with a hash of its data or its URL. */
        public Builder media(long hash) {
            if (media.size() < MAX_MEDIA) {
                media.add(hash);
            }
            return this;
        }

        /** Adds a stand-in that counts as exactly one token. */
        public Builder token(int id) {
            for (int shift = 0; shift < Integer.SIZE; shift += Byte.SIZE) {
                block[filled] = (byte) (id >>> shift);
                advance(1);
            }
            return this;
        }

        /** Ends one prompt of a batch; what follows is hashed from a fresh start. */
        public Builder endSequence() {
            int length = blocks * BLOCK_TOKENS + (filled + BYTES_PER_TOKEN - 1) / BYTES_PER_TOKEN;
            if (filled > 0) {
                endBlock();
            }
            if (blocks > 0 && sequences.size() < MAX_SEQUENCES) {
                sequences.add(new Sequence(Arrays.copyOf(hashes, blocks), length));
            }
            tokens += length;
            blocks = 0;
            return this;
        }

        public Prompt build() {
            endSequence();
            var prompt = new Prompt(
                    List.copyOf(sequences),
                    (int) Math.min(tokens, Integer.MAX_VALUE),
                    media.isEmpty()
                            ? EMPTY.media
                            : media.stream().mapToLong(Long::longValue).toArray(),
                    null);
            return ids != null && idCount == tokens ? prompt.withTokenKeys(TokenKeys.exact(ids.keys())) : prompt;
        }

        private void advance(int bytes) {
            filled += bytes;
            if (filled == BLOCK_BYTES) {
                endBlock();
            }
        }

        private void endBlock() {
            if (blocks == hashes.length) {
                hashes = Arrays.copyOf(hashes, blocks * 2);
            }
            long parent = blocks == 0 ? 0 : hashes[blocks - 1];
            hashes[blocks++] = HASHER.hashLongLongToLong(parent, HASHER.hashBytesToLong(block, 0, filled));
            filled = 0;
        }
    }
}
