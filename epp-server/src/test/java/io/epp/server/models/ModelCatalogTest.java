package io.epp.server.models;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.datastore.Address;
import io.epp.scheduling.api.ServedModel;
import io.epp.scheduling.api.ServedModel.Kind;
import io.epp.server.body.request.Dialect;
import io.epp.testing.Captures;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ModelCatalogTest {
    private static ModelCatalog catalog(boolean isComplete, String... replies) throws IOException {
        Map<Address, EngineModels> lists = new HashMap<>();
        for (String reply : replies) {
            lists.put(
                    new Address("127.0.0.1", 1 + lists.size()),
                    parse(reply.replace('\'', '"').getBytes(UTF_8)));
        }
        return new ModelCatalog(lists, isComplete);
    }

    private static String vllm(String root, String... names) {
        return Stream.of(names)
                .map(name -> "{'id':'" + name + "','root':'" + root + "','parent':null,'owned_by':'vllm'}")
                .collect(Collectors.joining(
                        ",", "{'data':[", ",{'id':'sql','root':'/sql','parent':'" + names[0] + "'}]}"));
    }

    private static ServedModel resolve(ModelCatalog catalog, String name) {
        return catalog.resolve(name, "", Dialect.VLLM);
    }

    @Test
    void realListGivesItsNamesAndContextLength() throws IOException {
        EngineModels list = parse(Captures.text("models.json").getBytes(UTF_8));

        assertThat(list.models())
                .first()
                .isEqualTo(new EngineModels.Model("smol", "HuggingFaceTB/SmolLM2-135M-Instruct", "", "vllm", 4096));
    }

    @Test
    void aliasesGoByTheFirstNameAndAnAdapterByItsOwn() throws IOException {
        ModelCatalog catalog = catalog(true, vllm("/llama", "m", "alias", "llama3:8b"));

        assertThat(List.of("m", "alias", "llama3:8b", ""))
                .allMatch(name -> resolve(catalog, name).name().equals("m"));
        assertThat(resolve(catalog, "m").aliases()).contains("alias", "/llama");
        assertThat(resolve(catalog, "sql")).isEqualTo(new ServedModel("sql", Kind.ADAPTER));
        assertThat(catalog.baseOf(resolve(catalog, "sql"))).isEqualTo("m");
        assertThat(catalog.resolve("m", "sql", Dialect.VLLM).kind())
                .as("vLLM ignores lora_path")
                .isEqualTo(Kind.BASE);
    }

    @Test
    void modelsMountedAtOnePathOnDifferentEnginesAreNoAliases() throws IOException {
        ModelCatalog catalog = catalog(true, vllm("/model", "llama"), vllm("/model", "qwen"));

        assertThat(resolve(catalog, "qwen").name()).isEqualTo("qwen");
        assertThat(catalog.lacks(new Address("127.0.0.1", 1), "qwen")).isTrue();
        assertThat(catalog.lacks(new Address("127.0.0.1", 9), "qwen")).isFalse();
    }

    @Test
    void nameIsUnlistedOnlyOnceEveryEngineHasAnswered() throws IOException {
        assertThat(resolve(catalog(true, vllm("/a", "m")), "m:new").kind()).isEqualTo(Kind.UNLISTED);
        assertThat(resolve(catalog(false, vllm("/a", "m")), "new").kind()).isEqualTo(Kind.UNKNOWN);
        assertThat(resolve(ModelCatalog.EMPTY, "llama3:8b")).isEqualTo(new ServedModel("llama3:8b", Kind.UNKNOWN));
    }

    @Test
    void sglangNamesAdaptersInTwoWaysAndItsBaseInAny() throws IOException {
        ModelCatalog catalog = catalog(true, "{'data':[{'id':'m','root':'m','owned_by':'sglang'}]}");
        var adapter = new ServedModel("sql", Kind.ADAPTER);

        assertThat(resolve(catalog, "default:sql")).isEqualTo(adapter);
        assertThat(catalog.resolve("m", "sql", Dialect.VLLM)).isEqualTo(adapter);
        assertThat(ModelCatalog.EMPTY.resolve("m:sql", "other", Dialect.SGLANG)).isEqualTo(adapter);
        assertThat(resolve(catalog, "default").name()).isEqualTo("m");
    }

    @Test
    void damagedListIsReadOrRefusedButBreaksNothing() {
        var random = new Random(1);
        byte[] real = Captures.text("models.json").getBytes(UTF_8);
        int refused = 0;
        for (int i = 0; i < 3000; i++) {
            byte[] damaged = real.clone();
            damaged[random.nextInt(damaged.length)] = (byte) "[]{}\",:0.e-n ".charAt(random.nextInt(13));
            try {
                var catalog = new ModelCatalog(Map.of(new Address("127.0.0.1", 1), parse(damaged)), true);
                assertThat(resolve(catalog, "smol").name()).isNotEmpty();
            } catch (IOException e) {
                refused++;
            }
        }
        assertThat(refused).isBetween(1, 2999);
    }

    private static EngineModels parse(byte[] reply) throws IOException {
        return EngineModels.parse(new ByteArrayInputStream(reply), 1 << 20);
    }
}
