package io.epp.scheduling.config;

import io.epp.datastore.support.Findings;
import io.epp.datastore.support.YamlNode;
import io.epp.scheduling.config.schema.Schema;
import io.epp.scheduling.config.schema.Schema.DataLayer;
import io.epp.scheduling.config.schema.Schema.Document;
import io.epp.scheduling.config.schema.Schema.Text;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Checks the settings that are accepted for the Go pickers' sake but change nothing here, and says so. */
final class IgnoredSettings {
    private static final List<String> GATES = List.of(
            "flowControl", "dataLayer", "prepareDataPlugins", "enableLegacyMetrics", "haPopulateNonLeaderDatastore");

    private static final List<String> IMPLIED =
            List.of("metrics-data-source", "core-metrics-extractor", "openai-parser");

    private IgnoredSettings() {}

    /** Says whether the gate for flow control is on; null if the config does not mention it. */
    static @Nullable Boolean readGates(List<Text> gates, Findings findings) {
        Boolean flowControl = null;
        for (Text gate : gates) {
            String[] parts = gate.value().split("=", 2);
            String name = parts[0].strip();
            String value = parts.length == 2 ? parts[1].strip() : "true";
            if (!GATES.contains(name)) {
                findings.error(gate.at(), Findings.unknown("feature gate", name, GATES));
            } else if (!value.matches("(?i)true|false")) {
                findings.error(gate.at(), "expected " + name + "=true or " + name + "=false, got " + gate.value());
            } else if (name.equals(AdmissionAssembler.GATE)) {
                flowControl = Boolean.valueOf(value);
            } else {
                findings.warn(gate.at(), "the feature gate " + name + " has no effect");
            }
        }
        return flowControl;
    }

    static void report(Document document, YamlNode root, PluginSet plugins, Findings findings) {
        references(document).forEach(plugins::resolve);
        if (document.requestHandler() != null && document.requestHandler().propagatePriority()) {
            warn(
                    findings,
                    "a body is never given a priority",
                    root.field("requestHandler").field("propagatePriority"));
        }
        warn(findings, "epp's series are fixed", document.metrics());
        if (document.requestHandler() != null) {
            Schema.RequestHandler handler = document.requestHandler();
            warn(
                    findings,
                    "llm-d had not released it, so epp does not have it",
                    handler.dataProducers(),
                    handler.composeFairnessIDs(),
                    handler.requestStreamUsage());
        }
        Schema.FlowControl flow = document.flowControl();
        warn(findings, "the highest priority always goes first", flow.bandSelectionPolicyPluginRef());
        Stream.concat(
                        Stream.of(flow.defaultPriorityBand(), flow.defaultNegativePriorityBand())
                                .filter(Objects::nonNull),
                        flow.priorityBands().stream())
                .forEach(band -> warn(
                        findings,
                        "a full band makes room from its longest tenant's queue instead",
                        band.maxBytesPerFlow(),
                        band.maxRequestsPerFlow()));
        String scraping = "engine metrics are always scraped, with any source and extractor that are declared";
        DataLayer layer = document.dataLayer();
        if (layer == null) {
            return;
        }
        if (!layer.injectDefaults()) {
            warn(findings, scraping, root.field("dataLayer").field("injectDefaults"));
        }
        String replicas = "replicas share state through KV events or --state-url instead";
        warn(
                findings,
                replicas,
                layer.peerDiscovery(),
                layer.crossReplica(),
                layer.crossReplicaSyncerPluginRef(),
                layer.crossReplicaSyncInterval());
        if (layer.discovery() != null) {
            warn(findings, replicas, layer.discovery().peers());
        }
    }

    /** The references to parsers, sources and extractors. Declaring those is enough, but a reference must still name a plugin. */
    private static Stream<Text> references(Document document) {
        Stream<Schema.DataSource> sources = Stream.concat(
                Stream.ofNullable(document.data()).flatMap(data -> data.sources().stream()),
                Stream.ofNullable(document.dataLayer()).flatMap(layer -> layer.sources().stream()));
        Stream<Schema.Ref> parsers = Stream.concat(
                Stream.ofNullable(document.parser()),
                Stream.ofNullable(document.requestHandler()).flatMap(handler -> handler.parsers().stream()));
        return Stream.concat(
                        parsers.map(Schema.Ref::pluginRef),
                        sources.flatMap(source -> Stream.concat(
                                Stream.of(source.pluginRef()),
                                source.extractors().stream().map(Schema.Ref::pluginRef))))
                .filter(reference -> !IMPLIED.contains(reference.value()));
    }

    private static void warn(Findings findings, String because, YamlNode... settings) {
        for (YamlNode setting : settings) {
            if (!setting.isNull()) {
                findings.warn(setting, "has no effect: " + because);
            }
        }
    }
}
