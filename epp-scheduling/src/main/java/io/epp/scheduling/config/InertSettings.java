package io.epp.scheduling.config;

import io.epp.datastore.yaml.Findings;
import io.epp.datastore.yaml.YamlNode;
import io.epp.scheduling.config.Schema.DataLayer;
import io.epp.scheduling.config.Schema.Document;
import io.epp.scheduling.config.Schema.Text;
import java.util.List;

/** Checks the settings that are accepted for the Go pickers' sake but change nothing here, and says so. */
final class InertSettings {
    private static final List<String> GATES = List.of(
            "flowControl", "dataLayer", "prepareDataPlugins", "enableLegacyMetrics", "haPopulateNonLeaderDatastore");

    private InertSettings() {}

    static void report(Document document, YamlNode root, Findings findings) {
        document.featureGates().forEach(gate -> reportGate(gate, findings));
        warn(findings, "requests are neither queued nor shed", document.flowControl(), document.saturationDetector());
        warn(findings, "every known API is always parsed", document.parser(), document.requestHandler());
        String scraping = "engine metrics are always scraped, with any source and extractor that are declared";
        warn(findings, scraping, document.data());
        DataLayer layer = document.dataLayer();
        if (layer == null) {
            return;
        }
        warn(findings, scraping, layer.sources());
        if (!layer.injectDefaults()) {
            warn(findings, scraping, root.field("dataLayer").field("injectDefaults"));
        }
        String replicas = "replicas share no state";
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

    private static void reportGate(Text gate, Findings findings) {
        String[] nameAndValue = gate.value().split("=", 2);
        String name = nameAndValue[0].strip();
        if (!GATES.contains(name)) {
            findings.error(gate.at(), Findings.unknown("feature gate", name, GATES));
        } else if (nameAndValue.length == 2 && !nameAndValue[1].strip().matches("(?i)true|false")) {
            findings.error(gate.at(), "expected " + name + "=true or " + name + "=false, got " + gate.value());
        } else {
            findings.warn(gate.at(), "the feature gate " + name + " has no effect");
        }
    }

    private static void warn(Findings findings, String because, YamlNode... settings) {
        for (YamlNode setting : settings) {
            if (!setting.isNull()) {
                findings.warn(setting, "has no effect: " + because);
            }
        }
    }
}
