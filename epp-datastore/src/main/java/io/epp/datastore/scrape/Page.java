package io.epp.datastore.scrape;

import io.epp.datastore.EngineMetrics;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.function.ToDoubleFunction;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * What one metrics page said.
 *
 * @param ranks by the {@code engine} or {@code dp_rank} label, which is empty on a page without ranks. Sorted, so that
 *     sums round alike however the page is ordered.
 * @param hasDpRanks whether the ranks are SGLang's, and not {@code engine} series
 * @param namesRead where each quantity on the page came from
 */
record Page(
        SortedMap<String, Rank> ranks,
        boolean hasDpRanks,
        EngineMetrics.@Nullable Lora lora,
        Map<Quantity, MetricSelector> namesRead) {
    private static final Pattern ENGINE_NUMBER = Pattern.compile("0|[1-9]\\d{0,8}");

    record Rank(Map<Quantity, Double> values, Map<String, Double> custom) {
        /** NaN if the page did not give it. */
        double get(Quantity quantity) {
            return values.getOrDefault(quantity, Double.NaN);
        }

        /** See {@link EngineMetrics#offloadTokens}. */
        double offloadTokens() {
            if (values.containsKey(Quantity.EXCLUSIVE_TIER_BLOCKS)) {
                return get(Quantity.EXCLUSIVE_TIER_BLOCKS) * get(Quantity.BLOCK_TOKENS);
            }
            double inclusive = values.containsKey(Quantity.INCLUSIVE_TIER_BLOCKS)
                    ? get(Quantity.INCLUSIVE_TIER_BLOCKS) * get(Quantity.BLOCK_TOKENS)
                    : get(Quantity.INCLUSIVE_TIER_TOKENS);
            return Math.max(0, inclusive - values.getOrDefault(Quantity.CACHE_TOKENS, 0.0));
        }
    }

    /** By how its metrics' names begin; empty if none was read. */
    String engineName() {
        String name =
                namesRead.isEmpty() ? "" : namesRead.values().iterator().next().name();
        for (String engine : List.of("vllm", "sglang", "trtllm")) {
            if (name.startsWith(engine)) {
                return engine;
            }
        }
        return name.startsWith("nv_trt") ? "triton" : name.isEmpty() ? "" : "custom";
    }

    /** The page as one endpoint. */
    EngineMetrics combined() {
        return new EngineMetrics(
                sum(rank -> rank.get(Quantity.WAITING)),
                sum(rank -> rank.get(Quantity.RUNNING)),
                known(rank -> rank.get(Quantity.KV_USAGE)).average().orElse(Double.NaN),
                known(rank -> rank.get(Quantity.BLOCK_TOKENS)).max().orElse(Double.NaN),
                sum(rank -> rank.get(Quantity.CACHE_TOKENS)),
                lora,
                customMeans(),
                sum(Rank::offloadTokens));
    }

    /** Gives an inclusive offload tier of that size to each rank for which the page shows none. */
    void assumeOffloadTier(long tokens) {
        for (Rank rank : ranks.values()) {
            // An older vLLM writes its cache's settings without an engine label, and those are no rank.
            if (rank.values().containsKey(Quantity.CACHE_TOKENS)
                    || rank.values().containsKey(Quantity.WAITING)) {
                rank.values().putIfAbsent(Quantity.INCLUSIVE_TIER_TOKENS, (double) tokens);
            }
        }
    }

    boolean hasOffloadTierOfUnknownSize() {
        return namesRead.containsKey(Quantity.TIER_GIBIBYTES) && Double.isNaN(sum(Rank::offloadTokens));
    }

    private Map<String, Double> customMeans() {
        if (ranks.values().stream().allMatch(rank -> rank.custom().isEmpty())) {
            return Map.of();
        }
        return Map.copyOf(ranks.values().stream()
                .flatMap(rank -> rank.custom().entrySet().stream())
                .collect(Collectors.groupingBy(Map.Entry::getKey, Collectors.averagingDouble(Map.Entry::getValue))));
    }

    /**
     * The ranks that a header can reach; none if a label is not a number. SGLang's header takes the label itself, and
     * its ranks count from 0, so the ranks below the highest exist even if they have written no series yet.
     */
    Set<Integer> engines() {
        Set<Integer> shown = rankNumbers();
        if (!hasDpRanks || shown.isEmpty()) {
            return shown;
        }
        int highest = Collections.max(shown);
        return highest < PageReader.MAX_RANKS
                ? IntStream.rangeClosed(0, highest).boxed().collect(Collectors.toSet())
                : Set.of();
    }

    /** The {@code engine} or {@code dp_rank} labels; none if one is not a number. */
    Set<Integer> rankNumbers() {
        Set<Integer> engines = new HashSet<>();
        for (String label : ranks.keySet()) {
            if (ENGINE_NUMBER.matcher(label).matches()) {
                engines.add(Integer.valueOf(label));
            } else if (!label.isEmpty()) {
                return Set.of();
            }
        }
        return engines;
    }

    /** One engine's own figures, unknown if the page lacks it, and the page's LoRA data. */
    Page ofEngine(int engine) {
        String label = Integer.toString(engine);
        SortedMap<String, Rank> alone = new TreeMap<>();
        Rank rank = ranks.get(label);
        if (rank != null) {
            alone.put(label, rank);
        }
        return new Page(alone, hasDpRanks, lora, namesRead);
    }

    /** The tokens generated and prefilled so far; NaN unless the generated ones are counted. */
    double tokens() {
        return sum(rank ->
                rank.get(Quantity.GENERATED_TOKENS) + rank.values().getOrDefault(Quantity.PREFILLED_TOKENS, 0.0));
    }

    /** Whether every rank that says so is asleep. */
    boolean isAsleep() {
        return sum(rank -> rank.get(Quantity.AWAKE)) == 0;
    }

    private double sum(ToDoubleFunction<Rank> value) {
        double sum = known(value).reduce(Double::sum).orElse(Double.NaN);
        return Double.isFinite(sum) ? sum : Double.NaN;
    }

    private DoubleStream known(ToDoubleFunction<Rank> value) {
        return ranks.values().stream().mapToDouble(value).filter(number -> !Double.isNaN(number));
    }
}
