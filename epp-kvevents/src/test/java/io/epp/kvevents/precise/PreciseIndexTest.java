package io.epp.kvevents.precise;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.KvEvent;
import io.epp.kvevents.Tier;
import io.epp.kvevents.TierWeights;
import io.epp.kvevents.TokenChain;
import io.epp.kvevents.precise.PreciseIndex.Coverage;
import io.epp.kvevents.precise.PreciseIndex.Matches;
import io.epp.kvevents.precise.PreciseIndex.Skip;
import java.util.Arrays;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class PreciseIndexTest extends IndexFixture {
    @Test
    void onlyTheRankThatStoredAPrefixIsCredited() {
        pool.forEach(each -> index.apply(each, MODEL, List.of()));

        index.apply(pool.get(3), MODEL, List.of(prompt().blocks(0, 5).stored()));

        assertThat(pool).map(lookup(PROMPT)::run).containsExactly(0, 0, 0, 5, 0, 0, 0, 0);
    }

    @Test
    void runEndsAtAHoleAndResumesOnceItIsFilled() {
        publish(prompt().stored(), prompt().blocks(3, 4).removed());
        Matches before = lookup(PROMPT);

        publish(prompt().blocks(3, 4).stored());

        assertThat(before.run(rank)).isEqualTo(3);
        assertThat(before.isWhole(rank)).isFalse();
        assertThat(run()).isEqualTo(8);
    }

    @ParameterizedTest
    @CsvSource({"1,19", "4,19", "16,19", "24,18", "32,18", "64,16", "128,16", "272,17"})
    void ranksOfOnePoolMayDifferInBlockSize(int blockSize, int keys) {
        int[] tokens = Store.prompt(2, 310);
        publish(other, Store.of(tokens).blocks(0, 7).stored());

        publish(Store.of(tokens).blockSize(blockSize).blocks(0, 1).stored());
        publish(Store.of(tokens).blockSize(blockSize).blocks(1, 310 / blockSize).stored());

        Matches matches = lookup(tokens);
        assertThat(matches.run(rank)).isEqualTo(keys);
        assertThat(matches.isWhole(rank)).isTrue();
        assertThat(matches.run(other)).isEqualTo(7);
        assertThat(lookup(Arrays.copyOf(tokens, 15)).isWhole(rank)).isFalse();
    }

    @Test
    void largerBlocksReplaceAPartialOneAndSmallerOnesAreSkipped() {
        publish(prompt().blocks(0, 1).stored(), prompt().blockSize(32).seed(1).stored());
        assertThat(run()).isEqualTo(8);

        publish(prompt().seed(2).stored());
        assertThat(index.skipped(Skip.BLOCK_SIZE)).isEqualTo(8);
        assertThat(index.size()).isEqualTo(4);
    }

    @Test
    void rankWithNothingIndexableIsNotTakenForEmpty() {
        publish();
        publish(prompt().group(0, "sliding_window").stored());
        assertThat(lookup(PROMPT).coverage(rank)).isEqualTo(Coverage.UNUSABLE);

        publish(prompt().group(1, "full_attention").stored());
        assertThat(lookup(PROMPT).coverage(rank)).isEqualTo(Coverage.COMPLETE);
    }

    @Test
    void blocksOfAnUnknownParentAreNeverTakenForAPromptsStart() {
        publish(prompt().blocks(4, 8).stored());

        assertThat(lookup(Arrays.copyOfRange(PROMPT, 64, 128)).run(rank)).isZero();
        assertThat(index.skipped(Skip.UNKNOWN_PARENT)).isEqualTo(4);
        assertThat(index.size()).isZero();
    }

    @Test
    void removalOfAnUnknownHandleOrFromAnotherTierChangesNothing() {
        publish(
                prompt().stored(),
                prompt().seed(1).removed(),
                prompt().in("CPU").removed());

        assertThat(weighted()).isEqualTo(8);
    }

    @Test
    void creditSurvivesTheRemovalOfOneCopyAndEndsAtThatRanksClear() {
        publish(other, prompt().stored());
        publish(prompt().stored(), prompt().stored(), prompt().in("CPU").offloaded(), prompt().removed());
        assertThat(weighted()).isEqualTo(8);

        publish(new KvEvent.Cleared());

        assertThat(pool.subList(0, 2)).map(lookup(PROMPT)::run).containsExactly(0, 8);
        assertThat(index.size()).isEqualTo(8);
    }

    @Test
    void manyAnnouncementsDoNotSpillIntoAnotherTier() {
        for (int i = 0; i < 256; i++) {
            publish(prompt().stored());
        }

        assertThat(weighted()).isEqualTo(8);
        assertThat(index.blocks(rank, Tier.CPU)).isZero();
    }

    @Test
    void eachBlockCountsAtItsBestTierAsItMoves() {
        publish(
                prompt().stored(),
                prompt().blocks(0, 6).in("CPU").offloaded(),
                prompt().in("STORAGE").offloaded());
        assertThat(weighted()).isEqualTo(8);

        publish(prompt().blocks(2, 8).removed());

        assertThat(weighted()).isEqualTo(2 + 4 * 0.5 + 2 * 0.25);
        assertThat(Tier.values()).extracting(tier -> index.blocks(rank, tier)).containsExactly(2L, 6L, 8L);
        var storageFirst = new TierWeights(1, 0.125, 0.75);
        assertThat(index.lookup(MODEL, false, "", TokenChain.keysOf(PROMPT), storageFirst)
                        .weighted(rank))
                .isEqualTo(2 + 6 * 0.75);
    }

    @Test
    void offloadOfAnUnknownBlockIsCounted() {
        publish(prompt().blocks(0, 3).stored(), prompt().in("CPU").offloaded());

        assertThat(index.skipped(Skip.UNKNOWN_BLOCK)).isEqualTo(5);
        assertThat(index.size()).isEqualTo(3);
    }

    @ParameterizedTest
    @ValueSource(strings = {"full_attention", "mla_attention", "sink_full_attention"})
    void onlyFullAttentionGroupsCount(String kind) {
        publish(
                prompt().group(0, "sliding_window").stored(),
                prompt().blocks(0, 5).group(1, kind).stored(),
                prompt().group(0, null).in("CPU").offloaded(),
                prompt().group(0, null).removed());

        assertThat(run()).isEqualTo(5);
        assertThat(index.blocks(rank, Tier.CPU)).isZero();
        assertThat(index.skipped(Skip.OTHER_ATTENTION)).isEqualTo(16);
        assertThat(lookup(PROMPT).coverage(rank)).isEqualTo(Coverage.COMPLETE);
    }

    @Test
    void offloadThatNamesNoGroupBelongsToTheIndexedOne() {
        publish(prompt().group(2, "full_attention").stored(), prompt().in("CPU").offloaded());

        assertThat(index.blocks(rank, Tier.CPU)).isEqualTo(8);
    }

    @Test
    void groupsOfNoKnownKindCountApartAndOnlyWhereTheTokensFit() {
        publish(
                prompt().group(0, null).stored(),
                prompt().blocks(0, 2).group(1, null).stored(),
                prompt().blocks(0, 1).group(2, null).withTokens(PROMPT));
        assertThat(index.skipped(Skip.TOKEN_COUNT)).isEqualTo(1);

        publish(prompt().group(1, null).removed(), prompt().group(1, null).removed());

        assertThat(run()).isEqualTo(8);
    }

    @Test
    void forgottenRankIsSilentThenLearntAfresh() {
        publish(prompt().stored());

        index.forget(rank);

        assertThat(lookup(PROMPT).coverage(rank)).isEqualTo(Coverage.SILENT);
        assertThat(index.hasPublishers()).isFalse();
        assertThat(index.bytes()).isZero();
        publish(prompt().blocks(0, 2).seed(1).stored());
        assertThat(run()).isEqualTo(2);
        assertThat(index.hasPublishers()).isTrue();
    }

    @Test
    void rankIsPartialWhileATenthOfItsRecentBlocksAreOrphans() {
        publish(Store.of(Store.prompt(2, 1600)).stored(), prompt().blocks(1, 8).stored());
        assertThat(lookup(PROMPT).coverage(rank)).isEqualTo(Coverage.COMPLETE);

        publish(Store.of(Store.prompt(3, 1_000_000)).blocks(1, 62_500).stored());
        assertThat(lookup(PROMPT).coverage(rank)).isEqualTo(Coverage.PARTIAL);

        // Far fewer than the nine million tokens that would be needed if nothing decayed.
        publish(Store.of(Store.prompt(4, 600_000)).stored());
        assertThat(lookup(PROMPT).coverage(rank)).isEqualTo(Coverage.COMPLETE);
    }

    @Test
    void clearEndsPartialCoverage() {
        publish(prompt().blocks(1, 8).stored(), new KvEvent.Cleared());

        assertThat(lookup(PROMPT).coverage(rank)).isEqualTo(Coverage.COMPLETE);
    }
}
