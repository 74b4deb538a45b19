package io.epp.scheduling.api;

import java.math.BigDecimal;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;

/**
 * The two times of an answer, in seconds, as a prediction or as a target. NaN stands for one that is not known or not set.
 *
 * @param ttft the time to the first token; for an answer that is not streamed, to the whole of it
 * @param tpot the mean time for each later token
 */
public record Latency(double ttft, double tpot) {
    public static final String TTFT_HEADER = "x-llm-d-slo-ttft-ms";
    public static final String TPOT_HEADER = "x-llm-d-slo-tpot-ms";
    public static final Latency NONE = new Latency(Double.NaN, Double.NaN);

    private static final Pattern MILLIS = Pattern.compile("\\d{1,12}(\\.\\d{1,9})?");

    /** The targets in a request's headers, under either name. A value that is no positive number of milliseconds sets none. */
    public static Latency targetsOf(Request request) {
        return new Latency(
                seconds(request, TTFT_HEADER, "x-slo-ttft-ms"), seconds(request, TPOT_HEADER, "x-slo-tpot-ms"));
    }

    /** The headers that ask for these targets. */
    public Map<String, String> asHeaders() {
        Map<String, String> headers = new HashMap<>();
        Map.of(TTFT_HEADER, ttft, TPOT_HEADER, tpot).forEach((name, seconds) -> {
            if (seconds > 0) {
                headers.put(
                        name, BigDecimal.valueOf(Math.round(1e6 * seconds), 3).toPlainString());
            }
        });
        return headers;
    }

    /** Whether either time is known or set. */
    public boolean hasAny() {
        return !Double.isNaN(ttft) || !Double.isNaN(tpot);
    }

    /** These times, with the other's in place of those that are NaN. */
    public Latency or(Latency other) {
        return new Latency(Double.isNaN(ttft) ? other.ttft : ttft, Double.isNaN(tpot) ? other.tpot : tpot);
    }

    private static double seconds(Request request, String name, String oldName) {
        String text = request.headers()
                .getOrDefault(name, request.headers().getOrDefault(oldName, ""))
                .strip();
        double millis = !text.isEmpty() && MILLIS.matcher(text).matches() ? Double.parseDouble(text) : 0;
        return millis > 0 ? millis / 1000 : Double.NaN;
    }
}
