package io.epp.scheduling.plugins.latency;

/** Sums of prefill seconds and of the work done in them, which fade with time. */
final class RecentWork {
    /** The sums fall to 1/e in this time. */
    static final double MEMORY_SECONDS = 30;

    private double seconds;
    private double work;
    private long asOf;

    void add(double moreSeconds, double moreWork, long now) {
        double kept = keptUntil(now);
        asOf = work == 0 || now - asOf > 0 ? now : asOf;
        seconds = seconds * kept + moreSeconds;
        work = work * kept + moreWork;
    }

    /** Seconds for each token of work, given a prior that counts as that much work. */
    double rate(double prior, double priorWork, long now) {
        double kept = keptUntil(now);
        return (seconds * kept + prior * priorWork) / (work * kept + priorWork);
    }

    double seconds(long now) {
        return seconds * keptUntil(now);
    }

    double work(long now) {
        return work * keptUntil(now);
    }

    private double keptUntil(long now) {
        return Math.exp(-(double) Math.max(0, now - asOf) / 1e9 / MEMORY_SECONDS);
    }
}
