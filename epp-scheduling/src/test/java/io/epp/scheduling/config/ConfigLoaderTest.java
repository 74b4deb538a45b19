package io.epp.scheduling.config;

import static io.epp.scheduling.TestPool.HEADER;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.epp.datastore.support.InvalidDocumentException;
import io.epp.scheduling.TestPool;
import io.epp.scheduling.config.schema.Schema;
import io.epp.scheduling.plugins.settings.FileDiscoveryPlugin;
import io.epp.testing.RealParts;
import java.nio.file.Files;
import java.util.Random;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ConfigLoaderTest {
    private static final String OLD_HEADER = HEADER.replace("llm-d.ai/v1", Schema.OLDEST_VERSION);
    private static final String FULL = HEADER + """
            featureGates: [flowControl=true]
            flowControl: {maxBytes: 1Gi, priorityBands: [{priority: -1, maxRequests: 1k}, {priority: 0}]}
            plugins:
              - {type: prefix-cache-scorer, parameters: {blockSize: 64, matchLengthWeight: 0.5}}
              - {type: file-discovery, name: file, parameters: {path: /endpoints.yaml, watchFile: true}}
              - {type: max-score-picker, parameters: {maxNumOfEndpoints: 2, tieBreak: random}}
            schedulingProfiles:
              - {name: main, plugins: [{pluginRef: prefix-cache-scorer, weight: 3}]}
            dataLayer: {discovery: {pluginRef: file}}
            """;

    private final ConfigLoader loader = new ConfigLoader(1 << 20);

    private Config load(String text) throws InvalidDocumentException {
        return loader.load("c.yaml", text);
    }

    @ParameterizedTest
    @ValueSource(strings = {"inference.networking.x-k8s.io/v1alpha1", "llm-d.ai/v1alpha1", "llm-d.ai/v1"})
    void injectsTheProfileThePickerAndTheHandlerInEveryVersion(String version) throws Exception {
        Config config =
                load("{apiVersion: " + version + ", kind: EndpointPickerConfig, plugins: [{type: queue-scorer}]}");

        assertThat(config.warnings()).isEmpty();
        assertThat(config.effective())
                .isEqualTo("{apiVersion: llm-d.ai/v1, kind: EndpointPickerConfig, plugins: ["
                        + "{type: queue-scorer, name: queue-scorer}, "
                        + "{type: max-score-picker, name: max-score-picker, "
                        + "parameters: {maxNumOfEndpoints: 1, tieBreak: least-in-flight}}, "
                        + "{type: single-profile-handler, name: single-profile-handler}, "
                        + "{type: utilization-detector, name: utilization-detector, "
                        + "parameters: {queueDepthThreshold: 5, kvCacheUtilThreshold: 0.8, headroom: 0.0}}], "
                        + "schedulingProfiles: [{name: default, plugins: "
                        + "[{pluginRef: queue-scorer, weight: 1.0}, {pluginRef: max-score-picker}]}], "
                        + "flowControl: {saturationDetector: {pluginRef: utilization-detector}}}");
    }

    @Test
    void effectiveConfigLoadsToItself() throws Exception {
        String effective = load(FULL).effective();

        Config again = load(effective);

        assertThat(again.effective()).isEqualTo(effective);
        assertThat(again.warnings()).isEmpty();
        assertThat(again.discovery()).isEqualTo(new FileDiscoveryPlugin("/endpoints.yaml", true));
    }

    @Test
    void profileWithoutAPickerTakesADeclaredOne() throws Exception {
        Config config = load(HEADER + "plugins: [{type: random-picker}]\nschedulingProfiles: [{name: p}]");

        assertThat(config.policy().profiles().get("p").picker().type()).isEqualTo("random-picker");
    }

    @Test
    void oldScorerParametersKeepTheirLengthInTokens() throws Exception {
        Config config = load(OLD_HEADER + """
                plugins:
                  - type: prefix-cache-scorer
                    parameters: {hashBlockSize: 64, maxPrefixBlocksToMatch: 256, lruCapacityPerServer: "32000"}
                """);

        assertThat(config.effective())
                .contains(
                        "prefixMatchInfoProducerName: prefix-cache-scorer-index",
                        "blockSizeTokens: 64, maxPrefixTokensToMatch: 4096",
                        "lruCapacityPerServer: 8000");
    }

    @Test
    void reportsEveryErrorWithItsLineFieldAndNearestName() {
        assertThatThrownBy(() -> load(HEADER + """
                plugins:
                  - type: queue-scorrer
                  - type: max-score-picker
                    parameters:
                      maxNumOfEndpoint: 2
                  - type: prefix-cache-scorer
                    parameters:
                      preventPinning: true
                      matchLengthWeight: 2
                schedulingProfiles:
                  - name: default
                    plugins:
                      - pluginRef: queue-scorrer
                      - pluginRef: max-score-pickr
                """)).hasMessage("""
                c.yaml, line 4: plugins[0].type: unknown plugin type "queue-scorrer"; did you mean "queue-scorer"?
                c.yaml, line 7: plugins[1].parameters.maxNumOfEndpoint: unknown parameter "maxNumOfEndpoint"; \
                did you mean "maxNumOfEndpoints"?
                c.yaml, line 11: plugins[2].parameters.matchLengthWeight: matchLengthWeight must be between 0 and 1, got 2
                c.yaml, line 16: schedulingProfiles[0].plugins[1].pluginRef: unknown plugin "max-score-pickr"; \
                did you mean "max-score-picker"?""");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            plugin: []                                             | plugin: unknown field "plugin"; did you mean "plugins"?
            plugins: {type: queue-scorer}                          | plugins: expected a list, got a map
            plugins: [queue-scorer]                                | plugins[0]: expected a map, got "queue-scorer"
            plugins: [{name: a}]                                   | plugins[0].type: is required
            plugins: [{type: zzz}]                                 | , approx-prefix-cache-producer,
            plugins: [{type: queue-scorer}, {type: queue-scorer}]  | the name "queue-scorer" is taken
            plugins: [{type: file-discovery}]                      | plugins[0].parameters.path: is required
            plugins: [{type: random-picker}, {type: max-score-picker}] | a profile has one picker
            plugins: [{type: random-picker, parameters: {maxNumOfEndpoints: 1.5}}] | expected a whole number in range, got "1.5"
            plugins: [{type: max-score-picker, parameters: {tieBreak: randon}}] | did you mean "random"?
            plugins: [{type: prefix-cache-scorer, parameters: {preventPinning: 2}}] | expected true or false
            plugins: [{type: prefix-cache-scorer, parameters: {mode: exact}}] | expected estimate or cache_tracking
            plugins: [{type: prefix-cache-scorer, parameters: {prefixMatchInfoProducerName: x}}] | unknown plugin "x"
            plugins: [{type: prefix-cache-scorer, parameters: {prefixMatchInfoProducerName: queue-scorer}}] | not a PrefixProducer
            plugins: [{type: metrics-data-source}, {type: metrics-data-source, name: b}] | only one metrics-data-source
            plugins: [{type: metrics-data-source, parameters: {scheme: ftp}}] | scheme must be http or https
            plugins: [{type: single-profile-handler}, {type: single-profile-handler, name: b}] | one profile handler
            schedulingProfiles: [{name: a}, {name: b}]             | 2 profiles need a profile handler
            schedulingProfiles: [{name: a}, {name: a}]             | another profile is also named "a"
            schedulingProfiles: [{plugins: []}]                    | schedulingProfiles[0].name: is required
            schedulingProfiles: [{name: a, plugins: [{pluginRef: queue-scorer}]}] | declare one of that type under plugins
            schedulingProfiles: [{name: a, plugins: [{pluginRef: q, weight: .nan}]}] | weight: expected a number
            featureGates: [flowcontrol]                            | did you mean "flowControl"?
            parser: {pluginRef: mine}                              | unknown plugin "mine"
            flowControl: {saturationDetector: {pluginRef: max-score-picker}} | is no saturation detector
            featureGates: [flowControl=maybe]                      | expected flowControl=true or flowControl=false
            """)
    void refuses(String body, String message) {
        assertThatThrownBy(() -> load(HEADER + body))
                .hasMessageStartingWith("c.yaml, line 3: ")
                .hasMessageContaining(message);
    }

    @Test
    void refusesWhatIsNoEndpointPickerConfig() {
        assertThatThrownBy(() -> load("# nothing")).hasMessageContaining("the config is empty");
        assertThatThrownBy(() -> load("apiVersion: v1\nkind: ConfigMap"))
                .hasMessageContaining("line 2: kind: unknown kind");
        assertThatThrownBy(() -> load(HEADER.replace("/v1", "/v2")))
                .hasMessageContaining("did you mean \"llm-d.ai/v1\"?");
    }

    @Test
    void refusesTheSingleProfileHandlerWithTwoProfiles() {
        assertThatThrownBy(() -> load(HEADER
                        + "plugins: [{type: single-profile-handler}]\nschedulingProfiles: [{name: a}, {name: b}]"))
                .hasMessageContaining("needs exactly one scheduling profile, but there are 2: a, b");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            plugins: [{type: random-picker, parameters: {count: 2}}]   | ignoring unknown parameter "count"
            plugins: [{type: kv-cache-scorer}]                         | is now called kv-cache-utilization-scorer
            plugins: [{type: approx-prefix-cache-producer}]            | has no effect, because nothing refers to it
            plugins: [{type: file-discovery, parameters: {path: f}}]   | has no effect, because nothing refers to it
            featureGates: [dataLayer]                                  | the feature gate dataLayer has no effect
            flowControl: {maxRequests: 5}                              | has no effect without featureGates
            saturationDetector: {queueDepthThreshold: 8}               | is now flowControl.saturationDetector
            plugins: [{type: openai-parser}]                           | every known API is always parsed
            requestHandler: {propagatePriority: true}                  | has no effect
            dataLayer: {injectDefaults: false}                         | dataLayer.injectDefaults: has no effect
            """)
    void warnsOfWhatItAcceptsButDoesNotDo(String body, String message) throws Exception {
        assertThat(load(OLD_HEADER + body).warnings())
                .singleElement()
                .asString()
                .contains("line 3", message);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "benchmark-8bc9f1d-workload-autoscaling",
                "gie-v1.0.2-doc-config-text",
                "gie-v1.1.0-chart-default",
                "gie-v1.2.1-chart-default",
                "gie-v1.3.1-doc-config-text",
                "gie-v1.4.0-epp-harness",
                "gie-v1.5.0-doc-config-text-2",
                "gie-v1.5.0-doc-troubleshooting",
                "kserve-aaac4e2-llmisvc-fixtures",
                "kvcache-7be76e1-37-capacity",
                "site-9a8058f-doc-configuration"
            })
    void publishedConfigKeepsALongPromptOnItsRank(String name) throws Exception {
        var pool = new TestPool(4, Files.readString(RealParts.fixture("configs/" + name + ".yaml")));

        assertThat(pool.spread(TestPool.request(1, 4000), 10)).contains(10);
    }

    @Property(seed = "7", tries = 1000)
    void damagedConfigLoadsOrNamesALine(@ForAll long seed) {
        var random = new Random(seed);
        String[] words = FULL.split("(?<=[ ,{}\\[\\]\\n])|(?=[ ,{}\\[\\]\\n])");
        String[] junk = {"", "null", "[]", "{}", "-1", "0", "1e999", "99999999999", "file", "main", "''"};
        for (int i = 0; i <= random.nextInt(2); i++) {
            String[] from = random.nextBoolean() ? junk : words;
            words[random.nextInt(words.length)] = from[random.nextInt(from.length)];
        }
        try {
            assertThat(load(String.join("", words)).effective()).contains("schedulingProfiles");
        } catch (InvalidDocumentException e) {
            assertThat(e).hasMessageStartingWith("c.yaml, line ");
        }
    }
}
