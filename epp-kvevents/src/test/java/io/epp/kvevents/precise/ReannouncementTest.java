package io.epp.kvevents.precise;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.kvevents.precise.PreciseIndex.Coverage;
import org.junit.jupiter.api.Test;

/** A rank that was joined late, and requests with {@code kv_cache_report_mode: full}. */
class ReannouncementTest extends IndexFixture {
    @Test
    void missedPrefixThatIsAnnouncedAgainHealsTheRank() {
        publish(prompt().blocks(4, 8).stored());
        assertThat(lookup(PROMPT).coverage(rank)).isEqualTo(Coverage.PARTIAL);

        publish(prompt().stored());

        assertThat(run()).isEqualTo(8);
        assertThat(lookup(PROMPT).coverage(rank)).isEqualTo(Coverage.COMPLETE);
    }

    @Test
    void hitThatIsAnnouncedAndContinuedIsNoSecondCopyNorIsAnyAfterIt() {
        publish(prompt().blocks(0, 4).stored());
        publish(prompt().blocks(0, 4).stored(), prompt().blocks(4, 8).stored());
        publish(prompt().stored());

        publish(prompt().removed());

        assertThat(index.size()).isZero();
    }

    @Test
    void onePromptAnnouncedAgainAndAgainIsOneCopy() {
        for (int i = 0; i < 3; i++) {
            publish(prompt().stored());
        }

        publish(prompt().removed());

        assertThat(index.size()).isZero();
    }

    @Test
    void recomputedBlockIsStillASecondCopy() {
        publish(prompt().stored());
        publish(prompt().blocks(0, 7).stored(), prompt().blocks(7, 8).stored());

        publish(prompt().blocks(7, 8).removed());

        assertThat(run()).isEqualTo(8);
    }

    @Test
    void unseenBlocksAreAllowedForUntilTheCacheHasTurnedOver() {
        int[] unseen = Store.prompt(2, 128);
        publish(prompt().stored());
        assertThat(lookup(unseen).mayGoOn(rank)).isFalse();

        index.joinedLate(rank);
        publish(prompt().blocks(6, 8).removed());
        assertThat(lookup(unseen).mayGoOn(rank)).isTrue();

        publish(prompt().blocks(0, 6).removed());
        assertThat(lookup(unseen).mayGoOn(rank)).isFalse();
    }
}
