package io.epp.datastore.file;

import io.epp.datastore.Address;
import io.epp.datastore.EndpointSpec;
import io.epp.datastore.support.Findings;
import io.epp.datastore.support.InvalidDocumentException;
import io.epp.datastore.support.YamlNode;
import io.epp.datastore.support.YamlReader;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The format of an endpoints file: {@code endpoints[]{name, namespace, address, port, labels}}. */
final class EndpointsFile {
    private static final Set<String> ENTRY_FIELDS = Set.of("name", "namespace", "address", "port", "labels");

    private final Findings findings;
    private final Map<String, Integer> lineOfId = new HashMap<>();
    private final Map<Address, Integer> lineOfAddress = new HashMap<>();

    private EndpointsFile(Findings findings) {
        this.findings = findings;
    }

    /** The good entries; each bad one is an error in the findings. Throws if the file as a whole is unusable. */
    static List<EndpointSpec> parse(String text, Findings findings) throws InvalidDocumentException {
        YamlNode document = YamlReader.read(text, findings);
        YamlNode list = document.field("endpoints");
        Map<String, YamlNode> fields = Objects.requireNonNullElse(document.asMap(), Map.of());
        if (!document.isNull() && !fields.containsKey("endpoints")) {
            fields.forEach(
                    (name, value) -> findings.error(value, Findings.unknown("field", name, Set.of("endpoints"))));
            findings.error(document, "expected a map with an \"endpoints\" list");
        } else if (!list.isNull() && list.asList() == null) {
            findings.error(list, "expected a list, got " + list.describe());
        }
        findings.throwIfErrors();
        return entriesOf(list, findings);
    }

    /** The good entries of a list of endpoints. */
    static List<EndpointSpec> entriesOf(YamlNode list, Findings findings) {
        var file = new EndpointsFile(findings);
        List<EndpointSpec> specs = new ArrayList<>();
        for (YamlNode entry : Objects.requireNonNullElse(list.asList(), List.<YamlNode>of())) {
            EndpointSpec spec = file.read(entry);
            if (spec != null && file.isNew(entry, spec)) {
                specs.add(spec);
            }
        }
        return specs;
    }

    private @Nullable EndpointSpec read(YamlNode entry) {
        Map<String, YamlNode> fields = entry.asMap();
        if (fields == null) {
            findings.error(entry, "expected a map with an address and a port, got " + entry.describe());
            return null;
        }
        fields.forEach((name, value) -> {
            if (!ENTRY_FIELDS.contains(name)) {
                findings.warn(value, "ignoring " + Findings.unknown("field", name, ENTRY_FIELDS));
            }
        });
        int errorsBefore = findings.errorCount();
        String ip = ip(entry.field("address"));
        int port = port(entry.field("port"), findings);
        String namespace = text(entry.field("namespace"), EndpointSpec.DEFAULT_NAMESPACE);
        String name = text(entry.field("name"), "");
        Map<String, String> labels = labels(entry.field("labels"));
        if (findings.errorCount() > errorsBefore) {
            return null;
        }
        var address = new Address(ip, port);
        return new EndpointSpec(namespace, name.isEmpty() ? address.toString() : name, address, labels);
    }

    private boolean isNew(YamlNode entry, EndpointSpec spec) {
        Integer sameId = lineOfId.get(spec.id());
        Integer sameAddress = lineOfAddress.get(spec.address());
        if (sameAddress != null) {
            findings.error(entry, spec.address() + " is already listed on line " + sameAddress);
        } else if (sameId != null) {
            findings.error(
                    entry, spec.id() + " is already listed on line " + sameId + "; each rank needs its own name");
        } else {
            lineOfId.put(spec.id(), entry.line());
            lineOfAddress.put(spec.address(), entry.line());
            return true;
        }
        return false;
    }

    private String ip(YamlNode node) {
        try {
            return Address.canonicalIp(
                    Objects.requireNonNullElse(node.asText(), "").strip());
        } catch (IllegalArgumentException e) {
            findings.error(node, "expected a literal IP address without a port, got " + node.describe());
            return "";
        }
    }

    static int port(YamlNode node, Findings findings) {
        String text = Objects.requireNonNullElse(node.asText(), "").strip();
        int port = text.matches("\\d{1,5}") ? Integer.parseInt(text) : 0;
        if (port < 1 || port > 65535) {
            findings.error(node, "expected a port from 1 to 65535, got " + node.describe());
        }
        return port;
    }

    private Map<String, String> labels(YamlNode node) {
        Map<String, YamlNode> fields = node.asMap();
        Map<String, String> labels = new HashMap<>();
        if (fields != null) {
            fields.forEach((name, value) -> labels.put(name, text(value, "")));
        } else if (!node.isNull()) {
            findings.error(node, "expected a map, got " + node.describe());
        }
        return labels;
    }

    private String text(YamlNode node, String fallback) {
        String text = node.asText();
        if (text == null && !node.isNull()) {
            findings.error(node, "expected text, got " + node.describe());
        }
        return text == null || text.isEmpty() ? fallback : text;
    }
}
