package io.epp.datastore;

/**
 * The evidence that an endpoint fails more often than its siblings, as a CUSUM test. Each failure adds the log of how much
 * likelier it is on a broken endpoint than on a sibling, and each success takes some away. Where clients cause failures
 * everywhere, a failure therefore weighs little. Guarded by its {@link Health}.
 */
final class FailureScore {
    /** Chance takes a sound endpoint this far less than once in e^15, or three million, requests. */
    private static final double THRESHOLD = 15;

    private static final double SHARE_WHEN_BROKEN = 0.9;
    private static final double SUCCESS_WEIGHT = Math.log(1 - SHARE_WHEN_BROKEN);

    /** The share is a mean over about this many requests. It moves faster at first. */
    private static final int WINDOW = 50;

    private static final int FIRST_WINDOW = 8;

    private final double leastUsualShare;
    private final double leastWeight;
    private double score;
    private double lastWeight;
    private int window = FIRST_WINDOW;
    private int failures;
    private volatile double share = Double.NaN;

    private FailureScore(double leastUsualShare, double leastWeight) {
        this.leastUsualShare = leastUsualShare;
        this.leastWeight = leastWeight;
    }

    /** Three failures in a row are enough beside sound siblings, and twenty beside any. */
    static FailureScore ofErrors() {
        return new FailureScore(0.005, THRESHOLD / 20);
    }

    /** Five in a row are enough beside siblings that have none, and no number beside siblings that have as many. */
    static FailureScore ofCutStreams() {
        return new FailureScore(0.04, 0);
    }

    /** The recent share of failures; NaN before the first outcome. Any thread. */
    double share() {
        return share;
    }

    /** The failures since the score was last zero. */
    int failures() {
        return failures;
    }

    void onSuccess() {
        score = Math.max(0, score + SUCCESS_WEIGHT);
        failures = score == 0 ? 0 : failures;
        count(0);
    }

    /** Says whether the evidence is now enough. */
    boolean onFailure(double siblingsShare) {
        lastWeight = Math.max(leastWeight, Math.log(SHARE_WHEN_BROKEN / Math.max(leastUsualShare, siblingsShare)));
        score = Math.min(THRESHOLD, score + lastWeight);
        failures++;
        count(1);
        return score == THRESHOLD;
    }

    /** The last failure has turned out to be the request's, and now weighs the least that any does. */
    void excuseLast() {
        score = Math.max(0, score - lastWeight + leastWeight);
        lastWeight = leastWeight;
    }

    /** An endpoint that has healed keeps half of its score, so that a relapse is caught sooner. */
    void onHealed() {
        score /= 2;
        share = Double.NaN;
        window = FIRST_WINDOW;
    }

    private void count(int failed) {
        window = Math.min(window + 1, WINDOW);
        double before = Double.isNaN(share) ? 0 : share;
        share = before + (failed - before) / window;
    }
}
