package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.Set;
import org.junit.jupiter.api.Test;

class PortEnginesTest {
    private static final long GRACE = PortEngines.GRACE.toNanos();

    private final PortEngines known = new PortEngines();

    @Test
    void loneEnginesOnDifferentPagesDoNotAddUp() {
        assertThat(known.onPage(Set.of(0), 0)).isFalse();
        assertThat(known.onPage(Set.of(1), 1)).isFalse();
    }

    @Test
    void engineGoesOnlyAfterAnUnbrokenAbsence() {
        known.onPage(Set.of(0, 1, 2), 0);
        known.onPage(Set.of(0, 1), 0);
        known.onPage(Set.of(0, 1, 2), 1);

        assertThat(known.onPage(Set.of(0, 1), GRACE)).isFalse();
        assertThat(known.onPage(Set.of(0, 1), 2 * GRACE - 1)).isFalse();
        assertThat(known.onPage(Set.of(0, 1), 2 * GRACE)).isTrue();
        assertThat(known.engines()).containsOnly(0, 1);
    }

    @Test
    void outageIsNoAbsence() {
        known.onPage(Set.of(0, 1), 0);
        known.onPage(Set.of(), 0);
        known.onFailure();

        assertThat(known.onPage(Set.of(), 2 * GRACE)).isFalse();
    }

    @Test
    void everChangingLabelsAreBounded() {
        for (int label = 0; label < 2 * PageReader.MAX_RANKS; label += 2) {
            known.onPage(Set.of(label, label + 1), 0);
        }

        assertThat(known.engines()).hasSize(PageReader.MAX_RANKS);
    }
}
