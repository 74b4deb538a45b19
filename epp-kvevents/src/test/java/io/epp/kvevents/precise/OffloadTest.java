package io.epp.kvevents.precise;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.precise.PreciseIndex.Coverage;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Caches beside the engine's own: LMCache with its chunks, and tiers that name an owner. */
class OffloadTest extends IndexFixture {
    private static final int[] LONG = Store.prompt(2, 768);

    private static Store chunk(int index) {
        return Store.of(LONG).blockSize(256).seed(9).in("cpu").blocks(index, index + 1);
    }

    /** LMCache lists the token after the chunk too. */
    private void publishChunks() {
        for (int i = 0; i < 3; i++) {
            publish(chunk(i).withTokens(Arrays.copyOfRange(LONG, 256 * i, Math.min(768, 256 * i + 257))));
        }
    }

    @ParameterizedTest
    @CsvSource({"16,true", "16,false", "64,true", "64,false", "48,false", "1,false", "256,true", "384,false"})
    void chunksEarnCreditOnceTheGpuHasLostThePrompt(int blockSize, boolean chunksComeFirst) {
        if (chunksComeFirst) {
            publishChunks();
        }
        publish(Store.of(LONG).blockSize(blockSize).stored());
        if (!chunksComeFirst) {
            publishChunks();
        }
        assertThat(lookup(LONG).weighted(rank)).isEqualTo(48);

        publish(Store.of(LONG).blockSize(blockSize).removed());

        assertThat(lookup(LONG).weighted(rank)).isEqualTo(24);
        assertThat(lookup(LONG).coverage(rank)).isEqualTo(Coverage.COMPLETE);
        assertThat(index.shapeOf(rank)).isEqualTo(new PreciseIndex.Shape(blockSize, null));
    }

    @Test
    void chunksCountWithNoGpuEventsAndLeaveWhole() {
        publishChunks();
        assertThat(lookup(LONG).run(rank)).isEqualTo(48);

        publish(chunk(2).removed());

        assertThat(lookup(LONG).run(rank)).isEqualTo(32);
        assertThat(index.size()).isEqualTo(32);
    }

    @Test
    void shortChunkCountsToItsLastKey() {
        publish(Store.of(LONG).blockSize(100).seed(9).in("cpu").blocks(0, 1).stored());

        assertThat(lookup(LONG).run(rank)).isEqualTo(6);
    }

    @Test
    void chunksOfAnUnknownParentMakeNoRankPartial() {
        publish(prompt().stored(), chunk(1).stored(), chunk(2).stored());

        assertThat(lookup(PROMPT).coverage(rank)).isEqualTo(Coverage.COMPLETE);
    }

    @Test
    void eachOwnerRemovesOnlyItsOwnCopy() {
        publish(
                prompt().stored(),
                prompt().blocks(0, 4).in("CPU").offloaded(),
                prompt().blocks(0, 6).in("CPU").owner("tier").offloaded(),
                prompt().removed());
        publish(prompt().in("CPU").removed(), prompt().in("CPU").removed());
        assertThat(weighted()).isEqualTo(3);

        publish(prompt().in("CPU").owner("tier").removed());

        assertThat(index.size()).isZero();
    }
}
