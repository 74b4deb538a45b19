package io.epp.datastore.scrape;

import io.epp.datastore.EngineMetrics;
import io.netty.buffer.ByteBuf;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/** Turns the chunks of one page into a {@link Page}. Neither the chunking nor the order of the series matters. */
final class PageReader {
    static final int MAX_RANKS = 1024;

    /** A map's entry with its key and value, apart from the key's letters. */
    private static final int BYTES_PER_VALUE = 112;

    private final Catalog catalog;
    private final SampleScanner scanner;
    private final Set<String> ranksSeen = new HashSet<>();
    private final IdentityHashMap<SeriesReader, Map<String, Double>> valuesByRank = new IdentityHashMap<>();
    private final IdentityHashMap<SeriesReader, LoraSeries> newestLora = new IdentityHashMap<>();
    private boolean hasDpRanks;
    private long valueBytes;

    PageReader(Catalog catalog) {
        this.catalog = catalog;
        scanner = new SampleScanner(catalog.names(), this::onSample);
    }

    void feed(ByteBuf chunk) {
        scanner.feed(chunk);
    }

    /** About what has been gathered so far. */
    long bytes() {
        long bytes = scanner.bufferBytes() + valueBytes;
        for (LoraSeries series : newestLora.values()) {
            bytes += series.running().length() + series.waiting().length();
        }
        return bytes;
    }

    /** Null if the page has more than {@link #MAX_RANKS} ranks: a sum over some of them would understate the load. */
    @Nullable
    Page finish() {
        scanner.endLine();
        if (ranksSeen.size() > MAX_RANKS) {
            return null;
        }
        SortedMap<String, Page.Rank> ranks = new TreeMap<>();
        Map<Quantity, MetricSelector> namesRead = new EnumMap<>(Quantity.class);
        EngineMetrics.Lora lora = null;
        boolean blocksAreSummed = false;
        // One source per quantity for the whole page, so an old name is never added to its new twin.
        for (SeriesReader source : catalog.sources()) {
            Quantity quantity = source.quantity();
            if (namesRead.containsKey(quantity)) {
                continue;
            }
            Map<String, Double> values = valuesByRank.get(source);
            LoraSeries loraSeries = newestLora.get(source);
            if (values != null) {
                values.forEach((rank, value) -> ranks.computeIfAbsent(rank, unused -> newRank())
                        .values()
                        .put(quantity, value));
                namesRead.put(quantity, source.selector());
                blocksAreSummed |= Catalog.SUMMED_BLOCKS_LABEL.equals(source.valueLabel());
            } else if (loraSeries != null) {
                lora = loraSeries.toLora();
                namesRead.put(quantity, source.selector());
            }
        }
        catalog.custom()
                .forEach((key, sources) -> sources.stream()
                        .map(valuesByRank::get)
                        .filter(Objects::nonNull)
                        .findFirst()
                        .ifPresent(values ->
                                values.forEach((rank, value) -> ranks.computeIfAbsent(rank, unused -> newRank())
                                        .custom()
                                        .put(key, value))));
        if (!statesCacheTokens(namesRead)) {
            ranks.values().forEach(rank -> rank.values().remove(Quantity.CACHE_TOKENS));
            if (blocksAreSummed) {
                CacheSizes.fromSummedBlocks(ranks);
            } else {
                CacheSizes.fromOwnBlocks(ranks.values());
            }
        }
        if (readsSglangQueue(namesRead)) {
            ranks.values().forEach(PageReader::addTransferQueues);
        }
        return new Page(ranks, hasDpRanks, lora, namesRead);
    }

    /** A stated size does not count if the blocks came from another series, which the operator has named. */
    private static boolean statesCacheTokens(Map<Quantity, MetricSelector> namesRead) {
        MetricSelector stated = namesRead.get(Quantity.CACHE_TOKENS);
        return stated != null && stated.equals(namesRead.getOrDefault(Quantity.BLOCKS, stated));
    }

    private static boolean readsSglangQueue(Map<Quantity, MetricSelector> namesRead) {
        MetricSelector waiting = namesRead.get(Quantity.WAITING);
        return waiting != null && Catalog.SGLANG_WAITING.contains(waiting);
    }

    /** A request is in one of SGLang's queues at a time, so the sum counts it once. */
    private static void addTransferQueues(Page.Rank rank) {
        for (Quantity queue : Quantity.TRANSFER_QUEUES) {
            double queued = rank.values().getOrDefault(queue, 0.0);
            rank.values().computeIfPresent(Quantity.WAITING, (unused, waiting) -> waiting + queued);
        }
    }

    private static Page.Rank newRank() {
        return new Page.Rank(new EnumMap<>(Quantity.class), new HashMap<>());
    }

    private void onSample(Sample sample) {
        for (SeriesReader source : catalog.sourcesNamed(sample.name())) {
            double value = source.read(sample);
            if (Double.isNaN(value)) {
                continue;
            }
            if (source.quantity() == Quantity.LORA) {
                addLora(source, sample);
            } else {
                hasDpRanks |= !sample.label("dp_rank").isEmpty();
                addValue(source, rankOf(sample), value);
            }
        }
    }

    private void addLora(SeriesReader source, Sample sample) {
        LoraSeries series = LoraSeries.of(sample);
        if (series != null) {
            newestLora.merge(source, series, LoraSeries::newer);
        }
    }

    private void addValue(SeriesReader source, String rank, double value) {
        if (ranksSeen.size() > MAX_RANKS) {
            return;
        }
        ranksSeen.add(rank);
        // Several series of one rank (per TP or PP worker, or per API server pid) are views of the same state.
        Map<String, Double> values = valuesByRank.computeIfAbsent(source, unused -> new HashMap<>());
        valueBytes += values.containsKey(rank) ? 0 : BYTES_PER_VALUE + rank.length();
        values.merge(rank, value, Math::max);
    }

    private static String rankOf(Sample sample) {
        String dpRank = sample.label("dp_rank");
        return dpRank.isEmpty() ? sample.label("engine") : dpRank;
    }
}
