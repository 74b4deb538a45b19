package io.epp.testing;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** The definitions of the custom resources that the picker reads, each as a YAML text. */
final class Crds {
    private static final String STABLE = "inference.networking.k8s.io";
    private static final String EXPERIMENTAL = "inference.networking.x-k8s.io";
    private static final String LLM_D = "llm-d.ai";

    private static final String TEXT = "{type: string}";
    private static final String NUMBER = "{type: integer}";
    private static final String LABELS = "{type: object, additionalProperties: " + TEXT + "}";
    private static final String POOL_REF = "poolRef: " + object("group: " + TEXT, "kind: " + TEXT, "name: " + TEXT);

    private Crds() {}

    /**
     * Our own definitions, which have no defaults and only the fields that the picker, its chart and the tests use. The
     * API server refuses or drops any other field, so a test that needs one must add it here.
     */
    static List<String> minimal() {
        String port = object("number: " + NUMBER);
        String expression = object("key: " + TEXT, "operator: " + TEXT, "values: " + list(TEXT));
        String[] objective = {
            POOL_REF,
            "priority: " + NUMBER,
            "poolRefs: " + list(object("name: " + TEXT)),
            "poolSelector: " + object("matchLabels: " + LABELS, "matchExpressions: " + list(expression))
        };
        String match = object("model: " + object("type: " + TEXT, "value: " + TEXT));
        String target = object("modelRewrite: " + TEXT, "weight: " + NUMBER);
        String[] rewrite = {POOL_REF, "rules: " + list(object("matches: " + list(match), "targets: " + list(target)))};
        return List.of(
                crd(
                        STABLE,
                        "InferencePool",
                        "selector: " + object("matchLabels: " + LABELS),
                        "targetPorts: " + list(port),
                        "appProtocol: " + TEXT,
                        "endpointPickerRef: " + object("name: " + TEXT, "port: " + port, "failureMode: " + TEXT)),
                crd(
                        EXPERIMENTAL,
                        "InferencePool",
                        "selector: " + LABELS,
                        "targetPortNumber: " + NUMBER,
                        "extensionRef: " + object("name: " + TEXT, "portNumber: " + NUMBER, "failureMode: " + TEXT)),
                crd(
                        EXPERIMENTAL,
                        "InferenceModel",
                        POOL_REF,
                        "modelName: " + TEXT,
                        "criticality: " + TEXT,
                        "targetModels: " + list(object("name: " + TEXT, "weight: " + NUMBER))),
                crd(EXPERIMENTAL, "InferenceObjective", objective),
                crd(EXPERIMENTAL, "InferenceModelRewrite", rewrite),
                crd(LLM_D, "InferenceObjective", objective),
                crd(LLM_D, "InferenceModelRewrite", rewrite));
    }

    /** The definitions that clusters really have. They are third-party data, and the test is skipped without them. */
    static List<String> published() throws IOException {
        List<String> texts = new ArrayList<>();
        try (Stream<Path> files = Files.list(RealParts.fixture("crds"))) {
            for (Path file :
                    files.filter(path -> path.toString().endsWith(".yaml")).toList()) {
                texts.add(Files.readString(file));
            }
        }
        return texts;
    }

    /** The API server takes a group under k8s.io only with the annotation. */
    private static String crd(String group, String kind, String... spec) {
        String plural = kind.toLowerCase(Locale.ROOT) + "s";
        String schema = object("spec: " + object(spec));
        // As in llm-d 1.0, objectives are served in both versions, stored as v1alpha2, and not converted.
        String alsoV1 = group.equals(LLM_D) && kind.equals("InferenceObjective")
                ? ", {name: v1, served: true, storage: false, schema: {openAPIV3Schema: " + schema + "}}"
                : "";
        String version = group.equals(STABLE) ? "v1" : "v1alpha2";
        return """
                apiVersion: apiextensions.k8s.io/v1
                kind: CustomResourceDefinition
                metadata:
                  name: %1$s.%2$s
                  annotations: {api-approved.kubernetes.io: "unapproved, for tests only"}
                spec:
                  group: %2$s
                  scope: Namespaced
                  names: {kind: %3$s, plural: %1$s}
                  versions: [{name: %4$s, served: true, storage: true, schema: {openAPIV3Schema: %5$s}}%6$s]
                """.formatted(plural, group, kind, version, schema, alsoV1);
    }

    private static String object(String... fields) {
        return "{type: object, properties: {" + String.join(", ", fields) + "}}";
    }

    private static String list(String item) {
        return "{type: array, items: " + item + "}";
    }
}
