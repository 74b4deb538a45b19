package io.epp.sim.replay;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** Comparisons as rows of cells, the first row being the header, and as text. */
public final class Tables {
    static final String LEGEND =
            "All figures are simulated. Capacity is in requests a second for each engine. TTFT is the "
                    + "time to the first token, TPOT the time for each later one, both in ms. Imbalance is the busiest engine's "
                    + "requests over the mean.";
    static final String SUMMARY_TITLE = "Capacity as a percentage of the first policy's";

    private static final int SHOWN_TENANTS = 8;

    private Tables() {}

    public static String text(Comparison comparison) {
        return title(comparison) + "\n" + conditions(comparison) + "\n\n" + aligned(cells(comparison))
                + waits(comparison)
                + shares(comparison) + faults(comparison);
    }

    /** How many engines each policy needs for that many requests a second. Empty for a rate of NaN. */
    public static String enginesNeeded(Comparison comparison, double rate) {
        return Double.isNaN(rate)
                ? ""
                : comparison.rows().stream()
                        .map(row -> row.policy() + " "
                                + (row.capacity() > 0
                                        ? format("%.0f", Math.ceil(rate / row.capacity()))
                                        : "none meet the SLO"))
                        .collect(Collectors.joining(
                                ", ", format("Engines needed for the trace's own %.3g requests/s: ", rate), ".\n"));
    }

    private static String waits(Comparison comparison) {
        return comparison.rows().stream()
                .filter(row -> row.atRate().waitMax() > 0)
                .map(row -> format(
                        "In %s, a request that starts a session or has none waits in the picker for %,.0f ms on average, and at most %,.0f ms.\n",
                        row.policy(), row.atRate().waitMean(), row.atRate().waitMax()))
                .collect(Collectors.joining());
    }

    /** Names the largest tenants, if there are several. */
    private static String shares(Comparison comparison) {
        return comparison.rows().stream()
                .filter(row -> row.atRate().tenantShares().size() > 1)
                .map(row -> row.atRate().tenantShares().entrySet().stream()
                        .sorted(Map.Entry.<String, Double>comparingByValue().reversed())
                        .limit(SHOWN_TENANTS)
                        .map(share ->
                                format("%s %.1f%%", share.getKey().replaceAll("\\p{Cc}", "?"), 100 * share.getValue()))
                        .collect(Collectors.joining(
                                ", ", "In " + row.policy() + ", the tenants' shares of tokens are ", ".\n")))
                .collect(Collectors.joining());
    }

    private static String faults(Comparison comparison) {
        return comparison.rows().stream()
                .flatMap(row ->
                        row.atRate().pluginFaults().stream().map(fault -> "In " + row.policy() + ", " + fault + ".\n"))
                .collect(Collectors.joining());
    }

    /** What follows the last comparison: the legend and, if there were several, their capacities side by side. */
    public static String closing(List<Comparison> comparisons) {
        String summary = comparisons.size() > 1 ? SUMMARY_TITLE + "\n\n" + aligned(summary(comparisons)) + "\n" : "";
        return summary + LEGEND.replace(". TTFT", ".\nTTFT").replace(". Imbalance", ".\nImbalance") + "\n";
    }

    static String title(Comparison comparison) {
        return format(
                "%s on %d engines (%,d requests, seed %d)",
                comparison.workload(), comparison.engines(), comparison.requests(), comparison.seed());
    }

    static String conditions(Comparison comparison) {
        return format(
                "SLO: 90%% of requests within TTFT %,d ms and TPOT %,d ms. Latencies at %.2f requests/s for each engine.",
                comparison.slo().ttftMillis(), comparison.slo().tpotMillis(), comparison.rate());
    }

    static List<List<String>> cells(Comparison comparison) {
        List<List<String>> rows = new ArrayList<>();
        rows.add(List.of(
                "policy", "capacity", "in SLO", "TTFT mean", "p90", "p99", "TPOT", "hit rate", "imbalance", "refused"));
        for (Comparison.Row row : comparison.rows()) {
            Measures at = row.atRate();
            rows.add(List.of(
                    row.policy(),
                    format("%.2f", row.capacity()),
                    format("%.0f%%", 100 * at.withinSlo()),
                    format("%,.0f", at.ttftMean()),
                    format("%,.0f", at.ttftP90()),
                    format("%,.0f", at.ttftP99()),
                    format("%.1f", at.tpot()),
                    format("%.0f%%", 100 * at.hitRate()),
                    format("%.2f", at.imbalance()),
                    format("%.0f%%", 100 * at.refused())));
        }
        return rows;
    }

    static List<List<String>> summary(List<Comparison> comparisons) {
        List<List<String>> rows = new ArrayList<>();
        List<String> header = new ArrayList<>(List.of("workload", "engines"));
        comparisons.get(0).rows().forEach(row -> header.add(row.policy()));
        rows.add(header);
        for (Comparison comparison : comparisons) {
            double first = comparison.rows().get(0).capacity();
            List<String> cells =
                    new ArrayList<>(List.of(comparison.workload(), Integer.toString(comparison.engines())));
            comparison.rows().forEach(row -> cells.add(first > 0 ? format("%.0f", 100 * row.capacity() / first) : "-"));
            rows.add(cells);
        }
        return rows;
    }

    static String format(String pattern, Object... values) {
        return String.format(Locale.ROOT, pattern, values);
    }

    private static String aligned(List<List<String>> rows) {
        int[] widths = IntStream.range(0, rows.get(0).size())
                .map(column -> rows.stream()
                        .mapToInt(row -> row.get(column).length())
                        .max()
                        .orElseThrow())
                .toArray();
        var text = new StringBuilder();
        for (List<String> row : rows) {
            for (int column = 0; column < widths.length; column++) {
                String padding = " ".repeat(widths[column] - row.get(column).length());
                text.append(column == 0 ? row.get(0) + padding : "  " + padding + row.get(column));
            }
            text.append('\n');
        }
        return text.toString();
    }
}
