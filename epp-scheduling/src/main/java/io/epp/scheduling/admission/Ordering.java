package io.epp.scheduling.admission;

import io.epp.scheduling.api.Plugin;
import io.epp.scheduling.api.Request;
import java.time.Duration;

/** Which of a tenant's requests goes first. Ties go by arrival. */
public enum Ordering implements Plugin {
    FCFS,
    EDF,
    SLO_DEADLINE;

    private static final long LAST = Long.MAX_VALUE;

    /** The lowest goes first. The arrival counts from the picker's start. */
    long rank(Request request, long arrival, Duration ttl) {
        return switch (this) {
            case FCFS -> 0;
            case EDF -> ttl.isZero() ? LAST : arrival + Math.min(ttl.toNanos(), LAST / 2);
            case SLO_DEADLINE -> {
                String today = request.header("x-llm-d-slo-ttft-ms");
                String millis = (today.isEmpty() ? request.header("x-slo-ttft-ms") : today).strip();
                yield millis.matches("\\d{1,12}") ? arrival + Long.parseLong(millis) * 1_000_000 : LAST;
            }
        };
    }
}
