package io.epp.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Datastore;
import io.epp.datastore.file.FileDiscovery;
import io.epp.scheduling.config.ConfigLoader;
import io.epp.testing.RealParts;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The configs that the project ships or shows. Envoy's is run by {@link EnvoyTest}. */
class ExamplesTest {
    private static final Pattern YAML_BLOCK = Pattern.compile("```yaml\n(.*?)```", Pattern.DOTALL);

    private static List<String> textsIn(String folder) throws Exception {
        List<String> texts = new ArrayList<>();
        try (Stream<Path> files = Files.walk(RealParts.repository().resolve(folder))) {
            for (Path file : files.filter(name -> name.toString().matches(".*\\.(md|yaml)"))
                    .toList()) {
                texts.add(Files.readString(file));
            }
        }
        return texts;
    }

    @Test
    void pickerConfigsLoadWithoutAWarning() throws Exception {
        Stream<String> shown = textsIn("docs").stream()
                .flatMap(page -> YAML_BLOCK.matcher(page).results().map(block -> block.group(1)));
        List<String> configs = Stream.concat(textsIn("config").stream(), shown)
                .filter(text -> text.contains("kind: EndpointPickerConfig"))
                .toList();

        assertThat(configs).hasSizeGreaterThan(1);
        for (String config : configs) {
            assertThat(new ConfigLoader(1 << 20).load("example", config).warnings())
                    .isEmpty();
        }
    }

    @Test
    void endpointsFileListsTheRanksOfTheReadmesEngine() throws Exception {
        var datastore = new Datastore();

        FileDiscovery.start(RealParts.repository().resolve("config/endpoints.yaml"), false, datastore)
                .close();

        assertThat(datastore.snapshot().endpoints())
                .map(endpoint -> endpoint.address().toString())
                .containsExactly("127.0.0.1:8000", "127.0.0.1:8001");
    }
}
