package io.epp.scheduling.config.schema;

import io.epp.datastore.support.YamlNode;
import io.epp.scheduling.api.Default;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** The fields of an EndpointPickerConfig: the union of its three apiVersions. */
public final class Schema {
    public static final String KIND = "EndpointPickerConfig";
    public static final String OLDEST_VERSION = "inference.networking.x-k8s.io/v1alpha1";
    public static final String NEWEST_VERSION = "llm-d.ai/v1";
    public static final List<String> VERSIONS = List.of(OLDEST_VERSION, "llm-d.ai/v1alpha1", NEWEST_VERSION);

    private Schema() {}

    /** A name, with its place for errors that only show once the whole config is read. */
    public record Text(String value, YamlNode at) {}

    public record Document(
            Text apiVersion,
            Text kind,
            List<Text> featureGates,
            List<PluginEntry> plugins,
            List<ProfileEntry> schedulingProfiles,
            @Nullable DataLayer dataLayer,
            YamlNode metadata,
            YamlNode metrics,
            @Nullable Sources data,
            YamlNode saturationDetector,
            FlowControl flowControl,
            @Nullable Ref parser,
            @Nullable RequestHandler requestHandler) {}

    public record FlowControl(
            @Nullable Text maxBytes,
            @Nullable Text maxRequests,
            @Default("60s") Duration defaultRequestTTL,
            @Nullable Duration noEndpointRequestTTL,
            Band defaultPriorityBand,
            @Nullable Band defaultNegativePriorityBand,
            List<Band> priorityBands,
            @Nullable Text usageLimitPolicyPluginRef,
            @Nullable Ref saturationDetector,
            YamlNode bandSelectionPolicyPluginRef,
            @Default("false") boolean enableEviction) {}

    public record Band(
            @Default("0") int priority,
            @Nullable Text maxBytes,
            @Nullable Text maxRequests,
            @Nullable Text fairnessPolicyRef,
            @Nullable Text orderingPolicyRef,
            YamlNode maxBytesPerFlow,
            YamlNode maxRequestsPerFlow,
            @Nullable Duration defaultRequestTTL) {}

    public record RequestHandler(
            List<Ref> parsers,
            @Default("false") boolean propagatePriority,
            YamlNode dataProducers,
            YamlNode composeFairnessIDs,
            YamlNode requestStreamUsage) {}

    public record Sources(List<DataSource> sources) {}

    public record DataSource(Text pluginRef, List<Ref> extractors) {}

    public record PluginEntry(Text type, @Nullable Text name, YamlNode parameters) {
        public Text nameOrType() {
            return name == null || name.value().isEmpty() ? type : name;
        }
    }

    public record ProfileEntry(Text name, List<WeightedRef> plugins) {}

    public record WeightedRef(Text pluginRef, @Nullable Double weight) {
        public double weightOrDefault() {
            return Objects.requireNonNullElse(weight, 1.0);
        }
    }

    public record Ref(Text pluginRef) {}

    public record DataLayer(
            @Nullable Discovery discovery,
            @Default("true") boolean injectDefaults,
            List<DataSource> sources,
            YamlNode peerDiscovery,
            YamlNode crossReplica,
            YamlNode crossReplicaSyncerPluginRef,
            YamlNode crossReplicaSyncInterval) {}

    public record Discovery(
            @Nullable Text pluginRef, @Nullable Ref endpoints, YamlNode peers) {
        public @Nullable Text endpointsRef() {
            return endpoints != null ? endpoints.pluginRef() : pluginRef;
        }
    }
}
