package io.epp.sim.pod;

import static io.epp.scheduling.api.Prompt.BLOCK_TOKENS;

import com.dynatrace.hash4j.hashing.Hashing;
import io.epp.kvevents.KvEvent.ExtraKey;
import io.epp.scheduling.api.Prompt;
import io.epp.sim.engine.EnginePrompt;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Tokens under an adapter and a salt. As in vLLM, a block's hash covers its parent, its tokens and its extra keys. */
final class ScopedPrompt implements EnginePrompt {
    private final Tokenized tokens;
    private final @Nullable Adapter adapter;
    private final @Nullable String salt;
    private final boolean reportsHits;
    private final Prompt.Sequence blocks;

    ScopedPrompt(Tokenized tokens, @Nullable Adapter adapter, @Nullable String salt, boolean reportsHits) {
        this.tokens = tokens;
        this.adapter = adapter;
        this.salt = salt;
        this.reportsHits = reportsHits;
        long[] hashes = new long[Prompt.blocksOf(tokens.length())];
        for (int block = 0; block < hashes.length; block++) {
            int start = block * BLOCK_TOKENS;
            hashes[block] = Hashing.xxh3_64()
                    .hashStream()
                    .putLong(block == 0 ? 0 : hashes[block - 1])
                    .putIntArray(tokens.ids(start, Math.min(start + BLOCK_TOKENS, tokens.length())))
                    .putLong(adapter == null ? 0 : adapter.id())
                    .putString(extraKeys(block).toString())
                    .getAsLong();
        }
        blocks = Prompt.ofHashes(hashes, tokens.length()).sequences().get(0);
    }

    Tokenized tokens() {
        return tokens;
    }

    @Nullable
    String salt() {
        return salt;
    }

    @Override
    public Prompt.Sequence blocks() {
        return blocks;
    }

    @Override
    public int[] tokenIds(int from, int to) {
        return tokens.ids(from, to);
    }

    @Override
    public @Nullable Adapter adapter() {
        return adapter;
    }

    @Override
    public boolean reportsHits() {
        return reportsHits;
    }

    @Override
    public List<ExtraKey> extraKeys(int block) {
        List<ExtraKey> keys = new ArrayList<>();
        if (adapter != null) {
            keys.add(new ExtraKey.Text(adapter.name()));
        }
        for (Tokenized.Media item : tokens.media()) {
            int offset = item.offset() - block * BLOCK_TOKENS;
            if (offset < BLOCK_TOKENS && offset + Tokenized.MEDIA_TOKENS > 0) {
                keys.add(new ExtraKey.Media(item.id(), offset));
            }
        }
        if (block == 0 && salt != null) {
            keys.add(new ExtraKey.Text(salt));
        }
        return keys;
    }
}
