package io.epp.sim.load;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;

import io.epp.datastore.Address;
import java.time.Duration;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;

/** The results of a run as a text table. */
public final class LoadReport {
    private static final int MAX_CAUSES = 10;
    private static final String NO_VALUE = "-";

    private LoadReport() {}

    /**
     * A row of answered requests for each rank, a total, and the failures by cause. Ends with a line break.
     *
     * @param rankNames in the order of the rows; any other endpoint that answered follows under its address
     * @param speed of the run, which turns real time back into simulated time
     */
    public static String format(List<RequestResult> results, Map<Address, String> rankNames, double speed) {
        List<RequestResult> answered =
                results.stream().filter(RequestResult::succeeded).toList();
        var names = new LinkedHashMap<>(rankNames);
        answered.stream()
                .map(RequestResult::endpoint)
                .filter(Objects::nonNull)
                .forEach(address -> names.putIfAbsent(address, address.toString()));
        int width = names.values().stream().mapToInt(String::length).reduce("total".length(), Math::max);

        var table = new StringBuilder(line(width, "rank", "requests", "cache hits", "TTFT mean", "TTFT p90"));
        names.forEach((address, name) -> {
            List<RequestResult> served = answered.stream()
                    .filter(result -> address.equals(result.endpoint()))
                    .toList();
            table.append(row(width, name, served, speed));
        });
        return table.append(row(width, "total", answered, speed))
                .append("\nCache hits: share of prompt tokens. TTFT: simulated time to first token, when streamed.\n")
                .append(failures(results))
                .toString();
    }

    private static String row(int width, String name, List<RequestResult> served, double speed) {
        double prompt = served.stream().mapToDouble(RequestResult::promptTokens).sum();
        double cached = served.stream().mapToDouble(RequestResult::cachedTokens).sum();
        double[] waits = served.stream()
                .map(RequestResult::timeToFirstToken)
                .filter(Objects::nonNull)
                .mapToDouble(wait -> simulatedMillis(wait, speed))
                .sorted()
                .toArray();
        boolean timed = waits.length > 0;
        return line(
                width,
                name,
                Integer.toString(served.size()),
                prompt > 0 ? Math.round(100 * cached / prompt) + "%" : NO_VALUE,
                timed ? Math.round(Arrays.stream(waits).sum() / waits.length) + " ms" : NO_VALUE,
                timed ? Math.round(waits[(waits.length * 9 - 1) / 10]) + " ms" : NO_VALUE);
    }

    private static double simulatedMillis(Duration real, double speed) {
        return (double) real.toNanos() * speed / 1e6;
    }

    private static String line(int width, String name, String... cells) {
        var line = new StringBuilder(name).append(" ".repeat(width - name.length()));
        for (String cell : cells) {
            line.append(String.format(Locale.ROOT, "%12s", cell));
        }
        return line.append('\n').toString();
    }

    private static String failures(List<RequestResult> results) {
        Map<String, Long> byCause = results.stream()
                .map(RequestResult::failure)
                .filter(Objects::nonNull)
                .collect(groupingBy(cause -> cause, TreeMap::new, counting()));
        long failed = byCause.values().stream().mapToLong(Long::longValue).sum();
        var text = new StringBuilder("Failed: " + failed + " of " + results.size() + "\n");
        byCause.entrySet().stream()
                .sorted(Map.Entry.<String, Long>comparingByValue().reversed())
                .limit(MAX_CAUSES)
                .forEach(cause -> text.append(String.format(Locale.ROOT, "%7d  %s", cause.getValue(), cause.getKey()))
                        .append('\n'));
        if (byCause.size() > MAX_CAUSES) {
            text.append("         and ").append(byCause.size() - MAX_CAUSES).append(" more causes\n");
        }
        return text.toString();
    }
}
