package io.epp.server.tokens;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.server.tokens.CountAudit.Trust;
import io.epp.testing.ManualClock;
import java.time.Duration;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class CountAuditTest {
    private final ManualClock clock = new ManualClock();
    private final CountAudit audit = new CountAudit(clock);

    private Trust after(int... reported) {
        IntStream.of(reported).forEach(count -> audit.compare("chat", "url", 100, count));
        return audit.trustIn("chat");
    }

    @Test
    void kindIsDoubtedAtOnceRefutedAtTheThirdDifferenceAndClearedByThreeAgreements() {
        assertThat(after()).isEqualTo(Trust.UNTESTED);
        assertThat(after(100)).isEqualTo(Trust.AGREED);
        assertThat(after(101)).isEqualTo(Trust.DOUBTED);
        assertThat(after(100, 100, 99, 100, 140)).isEqualTo(Trust.REFUTED);
        assertThat(audit.mismatches()).containsExactly(new CountAudit.Mismatch("chat", "url", 100, 140));
        assertThat(audit.trustIn("messages")).isEqualTo(Trust.UNTESTED);

        assertThat(after(100, 100)).isEqualTo(Trust.REFUTED);
        assertThat(after(100)).isEqualTo(Trust.AGREED);
        assertThat(audit.epochOf("chat")).isOne();
        assertThat(audit.mismatches()).isEmpty();
    }

    @Test
    void refutedKindIsRetestedRarelyAndNotReportedOnceItsTrafficHasStopped() {
        after(1, 1, 1);
        assertThat(audit.takesRetest("chat")).isFalse();
        clock.advance(Duration.ofSeconds(5));
        assertThat(List.of(audit.takesRetest("chat"), audit.takesRetest("chat")))
                .containsExactly(true, false);

        clock.advance(Duration.ofMinutes(30));
        assertThat(audit.mismatches()).isEmpty();
    }
}
