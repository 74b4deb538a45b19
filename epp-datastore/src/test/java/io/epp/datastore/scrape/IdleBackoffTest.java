package io.epp.datastore.scrape;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class IdleBackoffTest {
    private final IdleBackoff quiet = new IdleBackoff(new ScrapeBudget(ScrapeSettings.DEFAULTS));

    private int scrapesIn(int turns, boolean pageIsIdle, boolean hasOwnRequests) {
        int scrapes = 0;
        for (int turn = 0; turn < turns; turn++) {
            if (!quiet.skipsTurn(hasOwnRequests)) {
                quiet.onScraped(pageIsIdle);
                scrapes++;
            }
        }
        return scrapes;
    }

    @Test
    void afterFiveIdleSecondsEveryTenthTurnIsTaken() {
        assertThat(scrapesIn(100, true, false)).isEqualTo(100);
        assertThat(scrapesIn(100, true, false)).isEqualTo(10);
    }

    @Test
    void ownRequestEndsTheSpellAtTheNextTurn() {
        scrapesIn(103, true, false);

        assertThat(scrapesIn(1, true, true) + scrapesIn(50, true, false)).isEqualTo(51);
    }

    @Test
    void anotherSendersRequestEndsItAtTheNextPage() {
        scrapesIn(100, true, false);

        assertThat(scrapesIn(30, false, false)).isEqualTo(21);
    }
}
