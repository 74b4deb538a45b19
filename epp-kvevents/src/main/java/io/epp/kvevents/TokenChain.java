package io.epp.kvevents;

import com.dynatrace.hash4j.hashing.Hashing;
import java.util.Arrays;

/**
 * Hashes a run of tokens so that events and requests meet, whatever the engine's block size and hash algorithm.
 *
 * <p>The hash is a polynomial in the tokens, so it can be resumed from its value alone after any token. A request keeps
 * the value after every {@link #STRIDE} tokens, its keys; an event's block has the value after its last token. A run
 * begins at 0, and a scope is added afterwards, since beginning at {@code root} only adds {@code root * M^tokens}.
 *
 * <p>Collisions can be built on purpose, as for any polynomial modulo 2^64, and cost only a poorer pick. The low bits
 * are weak, so a key is mixed before it places anything in a table.
 */
@SuppressWarnings("ConstantOverflow") // The arithmetic is modulo 2^64.
public final class TokenChain {
    /** Divides the block sizes of vLLM. Smaller blocks, such as SGLang's single tokens, are probed at this spacing. */
    public static final int STRIDE = 16;

    private static final long M = 0x9E3779B97F4A7C15L;
    private static final long M2 = M * M;
    private static final long M3 = M2 * M;
    private static final long M4 = M2 * M2;
    private static final long M_STRIDE = M4 * M4 * M4 * M4;

    private long[] keys = new long[16];
    private long hash;
    private int tokens;

    /** The hash after {@code tokens[from..to)}. */
    public static long extend(long hash, int[] tokens, int from, int to) {
        long value = hash;
        int at = from;
        // Four at a time, so that the multiplications need not wait for each other.
        for (; at + 4 <= to; at += 4) {
            value = value * M4
                    + (term(tokens[at]) * M3
                            + term(tokens[at + 1]) * M2
                            + term(tokens[at + 2]) * M
                            + term(tokens[at + 3]));
        }
        for (; at < to; at++) {
            value = value * M + term(tokens[at]);
        }
        return value;
    }

    /** The hash just before a media item's first placeholder token, given the one before that. */
    public static long withMedia(long hash, String id) {
        return hash + hashOf(id);
    }

    /** Where a run begins in that scope. The adapter is empty for the base model, and the salt for none. */
    public static long root(String adapter, String salt) {
        return hashOf(adapter) * M + hashOf(salt);
    }

    /** The keys as they would be had the run begun at {@code root}. */
    public static long[] rooted(long[] keys, long root) {
        long[] scoped = new long[keys.length];
        long offset = root;
        for (int i = 0; i < keys.length; i++) {
            offset *= M_STRIDE;
            scoped[i] = keys[i] + offset;
        }
        return scoped;
    }

    public static long[] keysOf(int[] tokens) {
        long[] keys = new long[tokens.length / STRIDE];
        long hash = 0;
        for (int i = 0; i < keys.length; i++) {
            hash = extend(hash, tokens, i * STRIDE, (i + 1) * STRIDE);
            keys[i] = hash;
        }
        return keys;
    }

    public void add(int token) {
        hash = hash * M + term(token);
        if (++tokens % STRIDE == 0) {
            if (tokens / STRIDE > keys.length) {
                keys = Arrays.copyOf(keys, keys.length * 2);
            }
            keys[tokens / STRIDE - 1] = hash;
        }
    }

    /** The next token is the first placeholder of this item. */
    public void beginMedia(String id) {
        hash = withMedia(hash, id);
    }

    public long[] keys() {
        return Arrays.copyOf(keys, tokens / STRIDE);
    }

    /** Never 0, so that runs of token 0 differ by their length. */
    private static long term(int token) {
        return Integer.toUnsignedLong(token) + 1;
    }

    private static long hashOf(String text) {
        return Hashing.xxh3_64().hashCharsToLong(text);
    }
}
