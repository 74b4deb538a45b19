package io.epp.scheduling.plugins.latency;

/** What is learnt over the whole pool. An endpoint with little evidence of its own is taken to be like the rest. */
final class PoolSpeed {
    private static final double FIRST_RATE = 50e-6;
    private static final double FIRST_GAP = 0.010;

    /** The last rate counts as this much work against new evidence. */
    private static final double RATE_INERTIA = 1024;

    private static final double STEP = 1.0 / 16;

    final AnswerLengths lengths = new AnswerLengths();

    private final RecentWork recent = new RecentWork();
    private double rate = FIRST_RATE;
    private double gap = FIRST_GAP;
    private double tokensPerEvent = 1;
    private int eventSamples;

    /** Seconds for each token of prefill work. */
    double rate() {
        return rate;
    }

    double gap() {
        return gap;
    }

    /** It is above 1 where engines stream in batches, or decode speculatively. */
    double tokensPerEvent() {
        return tokensPerEvent;
    }

    void onPrefill(double seconds, double work, long now) {
        recent.add(seconds, work, now);
        rate = recent.rate(rate, RATE_INERTIA, now);
    }

    void onGap(double seconds) {
        gap += (seconds - gap) * STEP;
    }

    void onStreamed(long tokens, int events) {
        eventSamples = Math.min(eventSamples + 1, (int) (1 / STEP));
        tokensPerEvent += (Math.max(1, (double) tokens / events) - tokensPerEvent) / eventSamples;
    }
}
