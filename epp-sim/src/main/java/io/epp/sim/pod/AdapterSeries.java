package io.epp.sim.pod;

import java.time.Instant;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * vLLM's {@code lora_requests_info}. Its labels list the adapters in use, its value is the time of that list, and
 * earlier lists stay on the page. An adapter with any request is listed as both running and waiting.
 */
final class AdapterSeries {
    private static final String NAME = "vllm:lora_requests_info";
    private static final int MAX_SERIES = 256;

    private final String maxAdapters;
    private final Map<String, Double> oldestFirst = new LinkedHashMap<>();
    private long latestMicros;

    AdapterSeries(int maxAdapters) {
        this.maxAdapters = Integer.toString(maxAdapters);
    }

    String render(List<String> inUse) {
        String names = String.join(",", inUse);
        String series = MetricsPage.seriesName(
                NAME, Map.of("max_lora", maxAdapters, "running_lora_adapters", names, "waiting_lora_adapters", names));
        latestMicros = Math.max(latestMicros + 1, Instant.now().toEpochMilli() * 1000);
        oldestFirst.remove(series);
        oldestFirst.put(series, (double) latestMicros / 1e6);
        if (oldestFirst.size() > MAX_SERIES) {
            oldestFirst.remove(oldestFirst.keySet().iterator().next());
        }
        var text = new StringBuilder(MetricsPage.header(NAME, "gauge", "The adapters in use, in the labels."));
        oldestFirst.forEach(
                (name, time) -> text.append(name).append(' ').append(time).append('\n'));
        return text.toString();
    }
}
