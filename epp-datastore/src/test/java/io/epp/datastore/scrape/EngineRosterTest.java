package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Set;
import org.junit.jupiter.api.Test;

class EngineRosterTest {
    private static final long GRACE = EngineRoster.GRACE.toNanos();

    private final EngineRoster roster = new EngineRoster();

    @Test
    void loneEnginesOnDifferentPagesDoNotAddUp() {
        assertThat(roster.onPage(Set.of(0), 0)).isFalse();
        assertThat(roster.onPage(Set.of(1), 1)).isFalse();
    }

    @Test
    void engineGoesOnlyAfterAnUnbrokenAbsence() {
        roster.onPage(Set.of(0, 1, 2), 0);
        roster.onPage(Set.of(0, 1), 0);
        roster.onPage(Set.of(0, 1, 2), 1);

        assertThat(roster.onPage(Set.of(0, 1), GRACE)).isFalse();
        assertThat(roster.onPage(Set.of(0, 1), 2 * GRACE - 1)).isFalse();
        assertThat(roster.onPage(Set.of(0, 1), 2 * GRACE)).isTrue();
        assertThat(roster.engines()).containsOnly(0, 1);
    }

    @Test
    void outageIsNoAbsence() {
        roster.onPage(Set.of(0, 1), 0);
        roster.onPage(Set.of(), 0);
        roster.onFailure();

        assertThat(roster.onPage(Set.of(), 2 * GRACE)).isFalse();
    }

    @Test
    void everChangingLabelsAreBounded() {
        for (int label = 0; label < 2 * PageReader.MAX_RANKS; label += 2) {
            roster.onPage(Set.of(label, label + 1), 0);
        }

        assertThat(roster.engines()).hasSize(PageReader.MAX_RANKS);
    }
}
