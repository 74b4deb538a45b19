package io.epp.scheduling.plugins;

import io.epp.scheduling.api.PluginProvider;
import io.epp.scheduling.api.PluginType;
import java.util.List;
import java.util.stream.Stream;

/** Public only because {@link java.util.ServiceLoader} needs it. */
public final class BuiltInPlugins implements PluginProvider {
    @Override
    public List<PluginType<?>> types() {
        List<PluginType<?>> single = List.of(
                LoadBoundFilter.TYPE,
                InFlightLoadProducer.TYPE,
                PrefixAffinityFilter.TYPE,
                NoHitLruScorer.TYPE,
                HeaderProfileHandler.TYPE,
                Detectors.UTILIZATION,
                Detectors.CONCURRENCY,
                Detectors.PROBABILISTIC,
                CostScorer.TYPE,
                PendingPrefillProducer.TYPE,
                PrefixCacheScorer.TYPE,
                LoraAffinityScorer.TYPE,
                ApproxPrefixCacheProducer.TYPE,
                PrecisePrefixCacheProducer.TYPE,
                TokenProducer.TYPE,
                MaxScorePicker.TYPE,
                RandomPicker.UNIFORM,
                RandomPicker.WEIGHTED,
                SingleProfileHandler.TYPE,
                SingleProfileHandler.DATA_PARALLEL,
                SplitHandlers.DISAGG,
                SplitHandlers.PD,
                SplitHandlers.HEADERS,
                Deciders.ALWAYS_TYPE,
                Deciders.PREFIX_BASED,
                Roles.DECODE_FILTER,
                Roles.PREFILL_FILTER,
                LoadFilters.LOW_QUEUE,
                LoadFilters.LEAST_QUEUE,
                LoadFilters.LEAST_KV_CACHE,
                LoadFilters.LORA_AFFINITY,
                DecisionTreeFilter.TYPE,
                ScrapePlugins.SOURCE,
                ScrapePlugins.EXTRACTOR,
                FileDiscoveryPlugin.TYPE);
        return Stream.of(
                        single,
                        LoadScorers.TYPES,
                        LabelPlugins.TYPES,
                        MetricPlugins.TYPES,
                        SessionAffinity.TYPES,
                        Identities.TYPES,
                        FlowPolicies.TYPES,
                        ConformancePlugins.TYPES,
                        BuiltInEntries.TYPES)
                .flatMap(List::stream)
                .toList();
    }
}
