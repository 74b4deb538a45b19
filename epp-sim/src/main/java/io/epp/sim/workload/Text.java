package io.epp.sim.workload;

import com.dynatrace.hash4j.hashing.Hasher64;
import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.scheduling.api.Prompt;
import java.util.ArrayList;
import java.util.List;

/** A prompt without its words. Passages with equal ids begin with the same words. */
public record Text(List<Passage> passages) {
    public static final Text EMPTY = new Text(List.of());

    private static final Hasher64 HASHER = Hashing.xxh3_64();

    public record Passage(long id, int tokens) {}

    public Text {
        passages = List.copyOf(passages);
    }

    public Text then(long id, int tokens) {
        var longer = new ArrayList<>(passages);
        longer.add(new Passage(id, tokens));
        return new Text(longer);
    }

    /** The same text for copy 0. Each other copy's begins differently, so that copies share no prefix. */
    Text inCopy(int copy) {
        var changed = new ArrayList<>(passages);
        changed.set(
                0,
                new Passage(
                        passages.get(0).id() + copy * 0x9E3779B97F4A7C15L,
                        passages.get(0).tokens()));
        return new Text(changed);
    }

    public int tokens() {
        int tokens = 0;
        for (Passage passage : passages) {
            tokens += passage.tokens();
        }
        return tokens;
    }

    /** The ids of the tokens {@code from..to)}, which are equal where the words would be. */
    public int[] tokenIds(int from, int to) {
        int[] ids = new int[to - from];
        int start = 0;
        for (Passage passage : passages) {
            int end = Math.min(to, start + passage.tokens());
            if (end > from) {
                long step = HASHER.hashLongToLong(passage.id());
                for (int at = Math.max(from, start); at < end; at++) {
                    ids[at - from] = (int) ((step * (at - start + 1)) >>> (Integer.SIZE + 1));
                }
            }
            start += passage.tokens();
        }
        return ids;
    }

    /** Blocks that are equal exactly where those of the written-out words would be, at a fraction of the work. */
    public Prompt toPrompt() {
        int tokens = tokens();
        long[] hashes = new long[Prompt.blocksOf(tokens)];
        long before = 0;
        int start = 0;
        int block = 0;
        for (Passage passage : passages) {
            for (; block < hashes.length; block++) {
                long blockEnd = Math.min((block + 1L) * Prompt.BLOCK_TOKENS, tokens);
                if (blockEnd > start + passage.tokens()) {
                    break;
                }
                hashes[block] = HASHER.hashLongLongLongToLong(before, passage.id(), blockEnd);
            }
            start += passage.tokens();
            before = HASHER.hashLongLongLongToLong(before, passage.id(), start);
        }
        return Prompt.ofHashes(hashes, tokens);
    }
}
