package io.epp.kvevents.precise;

import io.epp.kvevents.Tier;
import io.epp.kvevents.precise.StateGroups.Need;
import io.epp.kvevents.table.HolderSets;
import io.epp.kvevents.table.LongTable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Finds where ranks of a hybrid model can resume one prompt. Each state is probed once, however many ranks ask. */
final class HeldStates {
    private final long[] keys;
    private final LongTable setByKey;
    private final HolderSets sets;

    /** For each group and key, 0 until it is probed, then one more than the number of its set of holders. */
    private final Map<Integer, int[]> probedByGroup = new HashMap<>();

    HeldStates(long[] keys, LongTable setByKey, HolderSets sets) {
        this.keys = keys;
        this.setByKey = setByKey;
        this.sets = sets;
    }

    /** The last boundary in {@code (after, end]}, in keys, at which those tiers meet every need; else {@code after}. */
    int lastResumable(int rank, List<Tier> tiers, List<Need> needs, int stride, int after, int end) {
        int boundary = end;
        int met = 0;
        for (int i = 0; boundary > after && met < needs.size(); i = (i + 1) % needs.size()) {
            int found = lastMeeting(needs.get(i), rank, tiers, stride, after, boundary);
            met = found == boundary ? met + 1 : 1;
            boundary = found;
        }
        return Math.max(after, boundary);
    }

    private int lastMeeting(Need need, int rank, List<Tier> tiers, int stride, int after, int end) {
        int[] probed = probedByGroup.computeIfAbsent(need.group(), group -> new int[keys.length]);
        int boundary = end;
        int held = 0;
        // A window that reaches back past the prompt's start needs only the blocks that there are.
        for (int at = end; boundary > after && held < need.count() && at > 0; ) {
            if (probed[at - 1] == 0) {
                probed[at - 1] = setByKey.get(StateGroups.keyOf(keys[at - 1], need.group())) + 1;
            }
            if (isHeld(probed[at - 1] - 1, rank, tiers)) {
                held++;
                at -= need.step();
            } else {
                held = 0;
                at -= stride;
                boundary = at;
            }
        }
        return boundary;
    }

    private boolean isHeld(int set, int rank, List<Tier> tiers) {
        for (int i = 0; set != HolderSets.EMPTY && i < tiers.size(); i++) {
            if (sets.contains(set, HolderSets.holder(rank, tiers.get(i)))) {
                return true;
            }
        }
        return false;
    }
}
