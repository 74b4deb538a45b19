package io.epp.kvevents.precise;

import io.epp.kvevents.KvEvent;
import io.epp.kvevents.KvEvent.ExtraKey;
import io.epp.kvevents.KvEvent.Place;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.jspecify.annotations.Nullable;

/** Builds the events about some of a prompt's blocks, with handles that share nothing with the index's keys. */
final class Store {
    private final int[] prompt;
    private int blockSize = 16;
    private int from;
    private int to = -1;
    private long seed;
    private @Nullable String medium;
    private @Nullable Integer group;
    private @Nullable String kind;
    private @Nullable Integer window;
    private @Nullable String owner;
    private @Nullable Long loraId;
    private @Nullable String loraName;
    private @Nullable String cacheSalt;
    private List<List<ExtraKey>> extraKeys = List.of();

    private Store(int[] prompt) {
        this.prompt = prompt;
    }

    static Store of(int[] prompt) {
        return new Store(prompt);
    }

    static int[] prompt(long seed, int tokens) {
        return new Random(seed).ints(tokens, 0, 150_000).toArray();
    }

    Store blockSize(int tokens) {
        blockSize = tokens;
        return this;
    }

    Store blocks(int first, int end) {
        from = first;
        to = end;
        return this;
    }

    /** Changes the handles, as anything else that the engine hashes would. */
    Store seed(long value) {
        seed = value;
        return this;
    }

    Store in(String name) {
        medium = name;
        return this;
    }

    Store group(int index, @Nullable String kindName) {
        group = index;
        kind = kindName;
        return this;
    }

    Store window(int index, int tokens) {
        window = tokens;
        return group(index, "sliding_window");
    }

    Store owner(String name) {
        owner = name;
        return this;
    }

    Store adapter(long id, @Nullable String name) {
        loraId = id;
        loraName = name;
        return this;
    }

    Store cacheSalt(String salt) {
        cacheSalt = salt;
        return this;
    }

    Store extraKeys(List<List<ExtraKey>> keys) {
        extraKeys = keys;
        return this;
    }

    KvEvent.Stored stored() {
        return withTokens(Arrays.copyOfRange(prompt, from * blockSize, end() * blockSize));
    }

    /** As a group that keeps only some blocks sends it: all the tokens, but only those blocks' hashes. */
    KvEvent.Stored keeping(int... blocks) {
        long[] all = handles(0, end());
        return event(Arrays.stream(blocks).mapToLong(block -> all[block]).toArray(), stored().tokens());
    }

    KvEvent.Stored withTokens(int[] tokens) {
        return event(handles(from, end()), tokens);
    }

    private KvEvent.Stored event(long[] hashes, int[] tokens) {
        Long parent = from == 0 ? null : Long.valueOf(handles(from - 1, from)[0]);
        return new KvEvent.Stored(
                hashes, parent, tokens, blockSize, loraId, loraName, cacheSalt, extraKeys, place(), kind, window);
    }

    KvEvent.Stored offloaded() {
        return new KvEvent.Stored(
                handles(from, end()), null, new int[0], 0, null, null, null, List.of(), place(), null, null);
    }

    KvEvent.Removed removed() {
        return new KvEvent.Removed(handles(from, end()), place());
    }

    private Place place() {
        return new Place(medium, group, null, owner);
    }

    private int end() {
        return to < 0 ? prompt.length / blockSize : to;
    }

    private long[] handles(int first, int end) {
        long[] all = new long[end];
        long handle = seed;
        for (int token = 0; token < end * blockSize; token++) {
            handle = Long.rotateLeft((handle + prompt[token] + 1) * 0x2545F4914F6CDD1DL, 29);
            all[token / blockSize] = handle;
        }
        return Arrays.copyOfRange(all, first, end);
    }
}
