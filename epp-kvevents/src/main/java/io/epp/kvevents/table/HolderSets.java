package io.epp.kvevents.table;

import io.epp.kvevents.Tier;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Numbers the sets of holders that are in use, a holder being one tier of one rank. Not thread-safe.
 *
 * <p>Neighbouring blocks nearly always have the same holders. So a key needs only a set's number however many ranks
 * hold it, and a lookup does no work for each rank while that number stays the same.
 */
@SuppressWarnings("EnumOrdinal") // Ordinals index arrays and never leave the process.
public final class HolderSets {
    public static final int EMPTY = 0;
    public static final int TIERS = Tier.values().length;

    /** The object, its array's header, and its places in the map and the list. */
    private static final int BYTES_PER_SET = 112;

    /** A bit for each holder, with no trailing zero words. */
    private static final class Members {
        final long[] words;
        int number;
        long uses;

        Members(long[] words) {
            this.words = words;
        }

        @Override
        public boolean equals(Object other) {
            return other instanceof Members members && Arrays.equals(words, members.words);
        }

        @Override
        public int hashCode() {
            long hash = 0;
            for (long word : words) {
                hash = LongTable.mix(hash + word + 1);
            }
            return (int) hash;
        }

        long bytes() {
            return BYTES_PER_SET + (long) Long.BYTES * words.length;
        }
    }

    private final Members none = new Members(new long[0]);
    private final List<Members> byNumber = new ArrayList<>(List.of(none));
    private final Map<Members, Members> inUse = new HashMap<>();
    private final Deque<Integer> freeNumbers = new ArrayDeque<>();
    private final MemoryBudget budget;
    private Members lastBefore = none;
    private Members lastAfter = none;
    private int lastHolder = -1;

    public HolderSets(MemoryBudget budget) {
        this.budget = budget;
    }

    public static int holder(int rank, Tier tier) {
        return (rank / Long.SIZE * TIERS + tier.ordinal()) * Long.SIZE + rank % Long.SIZE;
    }

    /** Which of the 64 ranks from {@code 64 * word} are in the set with that tier. */
    public long ranks(int set, int word, Tier tier) {
        return wordOf(set, word * TIERS + tier.ordinal());
    }

    public boolean contains(int set, int holder) {
        return (wordOf(set, holder / Long.SIZE) & (1L << holder)) != 0;
    }

    /** Moves one use from the set to the one that differs from it in that holder, whose number is returned. */
    @SuppressWarnings("ReferenceEquality") // A set that was freed may come back as another object.
    public int toggle(int set, int holder) {
        Members before = byNumber.get(set);
        // Neighbouring blocks usually move between the same two sets.
        if (before != lastBefore || holder != lastHolder || (lastAfter != none && lastAfter.uses == 0)) {
            lastBefore = before;
            lastHolder = holder;
            lastAfter = toggled(before, holder);
        }
        lastAfter.uses++;
        if (set != EMPTY && --before.uses == 0) {
            inUse.remove(before);
            byNumber.set(set, none);
            freeNumbers.push(set);
            budget.charge(-before.bytes());
        }
        return lastAfter.number;
    }

    private Members toggled(Members before, int holder) {
        long[] words = Arrays.copyOf(before.words, Math.max(before.words.length, holder / Long.SIZE + 1));
        words[holder / Long.SIZE] ^= 1L << holder;
        int length = words.length;
        while (length > 0 && words[length - 1] == 0) {
            length--;
        }
        return length == 0
                ? none
                : numbered(new Members(length == words.length ? words : Arrays.copyOf(words, length)));
    }

    private Members numbered(Members wanted) {
        Members members = inUse.get(wanted);
        if (members == null) {
            members = wanted;
            if (freeNumbers.isEmpty()) {
                members.number = byNumber.size();
                byNumber.add(members);
            } else {
                members.number = freeNumbers.pop();
                byNumber.set(members.number, members);
            }
            inUse.put(members, members);
            budget.charge(members.bytes());
        }
        return members;
    }

    private long wordOf(int set, int index) {
        long[] words = byNumber.get(set).words;
        return index < words.length ? words[index] : 0;
    }
}
