package io.epp.scheduling.plugins;

import io.epp.scheduling.api.PluginProvider;
import io.epp.scheduling.api.PluginType;
import io.epp.scheduling.plugins.affinity.ConformancePlugins;
import io.epp.scheduling.plugins.affinity.DecisionTreeFilter;
import io.epp.scheduling.plugins.affinity.LabelPlugins;
import io.epp.scheduling.plugins.affinity.LoraAffinityScorer;
import io.epp.scheduling.plugins.affinity.PlacePlugins;
import io.epp.scheduling.plugins.affinity.SessionAffinity;
import io.epp.scheduling.plugins.cost.CostScorer;
import io.epp.scheduling.plugins.cost.LoadBoundFilter;
import io.epp.scheduling.plugins.cost.PendingPrefillProducer;
import io.epp.scheduling.plugins.flow.Detectors;
import io.epp.scheduling.plugins.flow.FlowPolicies;
import io.epp.scheduling.plugins.flow.Identities;
import io.epp.scheduling.plugins.flow.MaxSaturation;
import io.epp.scheduling.plugins.latency.HeadroomPlugins;
import io.epp.scheduling.plugins.latency.LatencyScorer;
import io.epp.scheduling.plugins.latency.PacingGate;
import io.epp.scheduling.plugins.latency.PredictedLatencyProducer;
import io.epp.scheduling.plugins.latency.PredictedLatencyScorer;
import io.epp.scheduling.plugins.latency.SlackScorer;
import io.epp.scheduling.plugins.latency.SpeedProducer;
import io.epp.scheduling.plugins.load.InFlightLoadProducer;
import io.epp.scheduling.plugins.load.LoadFilters;
import io.epp.scheduling.plugins.load.LoadScorers;
import io.epp.scheduling.plugins.load.MetricPlugins;
import io.epp.scheduling.plugins.picker.MaxScorePicker;
import io.epp.scheduling.plugins.picker.RandomPicker;
import io.epp.scheduling.plugins.prefix.ApproxPrefixCacheProducer;
import io.epp.scheduling.plugins.prefix.MediaCache;
import io.epp.scheduling.plugins.prefix.NoHitLruScorer;
import io.epp.scheduling.plugins.prefix.PeerSource;
import io.epp.scheduling.plugins.prefix.PrecisePrefixCacheProducer;
import io.epp.scheduling.plugins.prefix.PrefixAffinityFilter;
import io.epp.scheduling.plugins.prefix.PrefixCacheScorer;
import io.epp.scheduling.plugins.prefix.TokenProducer;
import io.epp.scheduling.plugins.profile.Deciders;
import io.epp.scheduling.plugins.profile.HeaderProfileHandler;
import io.epp.scheduling.plugins.profile.Roles;
import io.epp.scheduling.plugins.profile.RolloutScreener;
import io.epp.scheduling.plugins.profile.SingleProfileHandler;
import io.epp.scheduling.plugins.profile.SplitHandlers;
import io.epp.scheduling.plugins.session.SessionGate;
import io.epp.scheduling.plugins.session.SessionStateProducer;
import io.epp.scheduling.plugins.session.ThunderAgent;
import io.epp.scheduling.plugins.settings.BuiltInEntries;
import io.epp.scheduling.plugins.settings.Dcgm;
import io.epp.scheduling.plugins.settings.FileDiscoveryPlugin;
import io.epp.scheduling.plugins.settings.ScrapePlugins;
import io.epp.scheduling.plugins.tenant.AttributeReporter;
import io.epp.scheduling.plugins.tenant.ProgramAwareFairness;
import io.epp.scheduling.plugins.tenant.TenantCaps;
import io.epp.scheduling.plugins.tenant.WeightedFairShare;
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
                SpeedProducer.TYPE,
                SlackScorer.TYPE,
                PacingGate.TYPE,
                PredictedLatencyProducer.TYPE,
                LatencyScorer.TYPE,
                PredictedLatencyScorer.TYPE,
                SessionGate.TYPE,
                SessionStateProducer.TYPE,
                ThunderAgent.TYPE,
                WeightedFairShare.TYPE,
                ProgramAwareFairness.TYPE,
                TenantCaps.TYPE,
                AttributeReporter.TYPE,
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
                Deciders.MULTIMODAL,
                RolloutScreener.TYPE,
                PeerSource.TYPE,
                MediaCache.PRODUCER,
                MediaCache.SCORER,
                Dcgm.SOURCE,
                Dcgm.EXTRACTOR,
                MaxSaturation.TYPE,
                Roles.ENCODE_FILTER,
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
                        HeadroomPlugins.TYPES,
                        LabelPlugins.TYPES,
                        PlacePlugins.TYPES,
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
