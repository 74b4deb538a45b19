package io.epp.datastore.scrape;

import static java.util.stream.Collectors.groupingBy;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;

/** Every name that is tried on every page, most preferred first. Immutable. */
final class Catalog {
    /** The label of vLLM's cache info that counts the blocks of all the engines behind a port. */
    static final String SUMMED_BLOCKS_LABEL = "num_gpu_blocks";

    static final List<MetricSelector> SGLANG_WAITING = sglang("num_queue_reqs");

    private static final List<MetricSelector> WAITING = selectors(
            "vllm:num_requests_waiting",
            "sglang:num_queue_reqs",
            "sglang_num_queue_reqs",
            "trtllm_num_requests_waiting",
            "nv_trt_llm_request_metrics{request_type=waiting}");
    private static final List<MetricSelector> RUNNING = selectors(
            "vllm:num_requests_running",
            "sglang:num_running_reqs",
            "sglang_num_running_reqs",
            "trtllm_num_requests_running",
            "nv_trt_llm_request_metrics{request_type=scheduled}");
    private static final List<MetricSelector> KV_USAGE = selectors(
            "vllm:kv_cache_usage_perc",
            "vllm:gpu_cache_usage_perc",
            "sglang:token_usage",
            "sglang_token_usage",
            "trtllm_kv_cache_utilization",
            "nv_trt_llm_kv_cache_block_metrics{kv_cache_block_type=fraction}");
    private static final List<MetricSelector> LORA = selectors("vllm:lora_requests_info");
    private static final List<MetricSelector> BLOCK_TOKENS = selectors(
            "sglang:page_size",
            "sglang_page_size",
            "trtllm_kv_cache_tokens_per_block",
            "nv_trt_llm_kv_cache_block_metrics{kv_cache_block_type=tokens_per}");
    private static final List<MetricSelector> BLOCKS = selectors(
            "sglang:num_pages",
            "sglang_num_pages",
            "trtllm_kv_cache_max_blocks",
            "nv_trt_llm_kv_cache_block_metrics{kv_cache_block_type=max}");
    private static final List<MetricSelector> CACHE_INFO =
            selectors("vllm:cache_config_info", "sglang:cache_config_info", "sglang_cache_config_info");
    private static final List<MetricSelector> PREFIX_HITS =
            selectors("vllm:prefix_cache_hits_total", "vllm:gpu_prefix_cache_hits_total");
    private static final List<MetricSelector> PREFIX_QUERIES =
            selectors("vllm:prefix_cache_queries_total", "vllm:gpu_prefix_cache_queries_total");

    private final Set<SeriesReader> sources = new LinkedHashSet<>();
    private final Map<String, List<SeriesReader>> sourcesByName;
    private final Map<String, List<SeriesReader>> custom = new HashMap<>();
    private final NameTrie names;

    Catalog(Map<EngineMetric, List<MetricSelector>> configured) {
        this(configured, Map.of());
    }

    /** See {@link ScrapeSettings#names()}. */
    Catalog(Map<EngineMetric, List<MetricSelector>> configured, Map<String, List<MetricSelector>> byAttribute) {
        addValues(Quantity.WAITING, tried(configured, EngineMetric.WAITING, WAITING));
        addValues(Quantity.RUNNING, tried(configured, EngineMetric.RUNNING, RUNNING));
        addValues(Quantity.KV_USAGE, tried(configured, EngineMetric.KV_USAGE, KV_USAGE));
        addValues(Quantity.LORA, tried(configured, EngineMetric.LORA, LORA));
        addValues(
                Quantity.PREFILL_BOOTSTRAP_QUEUE,
                sglang("num_prefill_bootstrap_queue_reqs", "num_prefill_prealloc_queue_reqs"));
        addValues(Quantity.PREFILL_INFLIGHT_QUEUE, sglang("num_prefill_inflight_queue_reqs"));
        addValues(Quantity.DECODE_PREALLOC_QUEUE, sglang("num_decode_prealloc_queue_reqs"));
        addValues(Quantity.DECODE_TRANSFER_QUEUE, sglang("num_decode_transfer_queue_reqs"));
        addValues(Quantity.PREFIX_HITS, PREFIX_HITS);
        addValues(Quantity.PREFIX_QUERIES, PREFIX_QUERIES);
        addValues(Quantity.GENERATED_TOKENS, selectors("vllm:generation_tokens_total"));
        addValues(Quantity.GENERATED_TOKENS, sglang("realtime_tokens_total{mode=decode}"));
        addValues(Quantity.PREFILLED_TOKENS, selectors("vllm:prompt_tokens_total"));
        addValues(Quantity.PREFILLED_TOKENS, sglang("realtime_tokens_total{mode=prefill_compute}"));
        addValues(Quantity.AWAKE, selectors("vllm:engine_sleep_state{sleep_state=awake}"));
        if (!isSwitchedOff(configured, EngineMetric.CACHE_INFO)) {
            addSizeLabels(configured.getOrDefault(EngineMetric.CACHE_INFO, List.of()));
            addValues(Quantity.BLOCK_TOKENS, BLOCK_TOKENS);
            addValues(Quantity.BLOCKS, BLOCKS);
            addSizeLabels(CACHE_INFO);
            addOffloadTiers();
        }
        byAttribute.forEach((key, selectors) -> custom.put(
                key,
                selectors.stream()
                        .map(selector -> new SeriesReader(Quantity.CUSTOM, selector, null))
                        .toList()));
        sourcesByName = Stream.concat(sources.stream(), custom.values().stream().flatMap(List::stream))
                .collect(groupingBy(source -> source.selector().name()));
        names = NameTrie.of(sourcesByName.keySet());
    }

    NameTrie names() {
        return names;
    }

    /** Most preferred first. */
    Iterable<SeriesReader> sources() {
        return sources;
    }

    /** By attribute. */
    Map<String, List<SeriesReader>> custom() {
        return custom;
    }

    List<SeriesReader> sourcesNamed(String name) {
        return sourcesByName.getOrDefault(name, List.of());
    }

    /** Empty if the quantity is switched off. */
    List<MetricSelector> selectorsOf(Quantity quantity) {
        return sources.stream()
                .filter(source -> source.quantity() == quantity)
                .map(SeriesReader::selector)
                .toList();
    }

    private void addValues(Quantity quantity, List<MetricSelector> selectors) {
        selectors.forEach(selector -> sources.add(new SeriesReader(quantity, selector, null)));
    }

    private void addSizeLabels(List<MetricSelector> selectors) {
        for (MetricSelector selector : selectors) {
            sources.add(new SeriesReader(Quantity.BLOCK_TOKENS, selector, "block_size"));
            sources.add(new SeriesReader(Quantity.BLOCK_TOKENS, selector, "page_size"));
            sources.add(new SeriesReader(Quantity.BLOCKS, selector, SUMMED_BLOCKS_LABEL));
            sources.add(new SeriesReader(Quantity.BLOCKS, selector, "num_pages"));
            sources.add(new SeriesReader(Quantity.CACHE_TOKENS, selector, "kv_cache_size_tokens"));
        }
    }

    private void addOffloadTiers() {
        addValues(Quantity.INCLUSIVE_TIER_TOKENS, sglang("hicache_host_total_tokens"));
        addLabel(Quantity.INCLUSIVE_TIER_BLOCKS, "vllm:simple_kv_offload_info{lazy_offload=false}", "capacity_blocks");
        addLabel(Quantity.EXCLUSIVE_TIER_BLOCKS, "vllm:simple_kv_offload_info{lazy_offload=true}", "capacity_blocks");
        addLabel(Quantity.TIER_GIBIBYTES, "vllm:cache_config_info", "kv_offloading_size");
    }

    private void addLabel(Quantity quantity, String selector, String label) {
        sources.add(new SeriesReader(quantity, MetricSelector.parse(selector), label));
    }

    private static List<MetricSelector> tried(
            Map<EngineMetric, List<MetricSelector>> configured, EngineMetric metric, List<MetricSelector> builtIn) {
        if (isSwitchedOff(configured, metric)) {
            return List.of();
        }
        List<MetricSelector> tried = new ArrayList<>(configured.getOrDefault(metric, List.of()));
        tried.addAll(builtIn);
        return tried;
    }

    private static boolean isSwitchedOff(Map<EngineMetric, List<MetricSelector>> configured, EngineMetric metric) {
        List<MetricSelector> selectors = configured.get(metric);
        return selectors != null && selectors.isEmpty();
    }

    /** The engine writes a colon after its prefix, and its router an underscore. */
    private static List<MetricSelector> sglang(String... names) {
        return Stream.of(names)
                .flatMap(name -> selectors("sglang:" + name, "sglang_" + name).stream())
                .toList();
    }

    private static List<MetricSelector> selectors(String... texts) {
        return Stream.of(texts).map(MetricSelector::parse).toList();
    }
}
