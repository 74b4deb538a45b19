package io.epp.scheduling.plugins.latency;

/**
 * An endpoint's learnt speed. Each value is NaN while there is too little evidence from that endpoint itself.
 *
 * @param prefillTokensPerSecond for the first tokens of a prompt; those behind a long context take longer
 * @param tokenGapSeconds between an answer's tokens, while no prompt is being prefilled
 */
public record Speed(double prefillTokensPerSecond, double tokenGapSeconds) {
    public static final Speed UNKNOWN = new Speed(Double.NaN, Double.NaN);
}
