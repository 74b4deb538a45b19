package io.epp.server;

import static io.epp.testing.Eventually.eventually;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.util.List;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Mock engines that list models, and that answer 404 for any other as vLLM does. */
final class ModelEngines {
    private static final Pattern NAMED = Pattern.compile("\"model\": ?\"([^\"]+)\"|name=\"model\"\r\n\r\n(\\S+)");
    private static final Pattern STORED = Pattern.compile("resp_\\w+");

    private ModelEngines() {}

    /** Each answer is a stored response that names the engine. */
    static MockEngine serving(String base, int contextLength, String... adapters) throws IOException {
        var engine = new MockEngine("127.0.0.1");
        String list = Stream.concat(
                        Stream.of("{\"id\":\"%s\",\"root\":\"%1$s\",\"owned_by\":\"vllm\",\"max_model_len\":%d}"
                                .formatted(base, contextLength)),
                        Stream.of(adapters)
                                .map(adapter -> "{\"id\":\"%s\",\"parent\":\"%s\",\"owned_by\":\"vllm\"}"
                                        .formatted(adapter, base)))
                .collect(Collectors.joining(",", "{\"data\":[", "]}"));
        engine.models = exchange -> MockEngine.send(exchange, list);
        String own = "resp_" + engine.address.port() + "_";
        engine.answer = exchange -> {
            String asked = exchange.getRequestURI() + " " + engine.last().text();
            Matcher model = NAMED.matcher(asked);
            Matcher stored = STORED.matcher(asked);
            String name = model.find() ? Objects.requireNonNullElse(model.group(1), model.group(2)) : base;
            boolean has = (name.equals(base) || List.of(adapters).contains(name))
                    && (!stored.find() || stored.group().startsWith(own));
            exchange.getResponseHeaders().set("content-type", "application/json");
            MockEngine.send(
                    exchange,
                    has ? 200 : 404,
                    asked.startsWith("/v1/models")
                            ? list
                            : "{\"id\":\"%s%d\",\"object\":\"response\",\"usage\":{\"prompt_tokens\":70,\"completion_tokens\":30}}"
                                    .formatted(own, engine.seen.size()));
        };
        return engine;
    }

    static MockEngine serving(String base) throws IOException {
        return serving(base, 4096);
    }

    static String ask(String model, String prompt) {
        return "{\"model\":\"" + model + "\",\"prompt\":\"" + prompt + "\"}";
    }

    static void awaitLists(TestPicker picker) throws Exception {
        eventually(() -> assertThat(picker.server.pools().running())
                .isNotEmpty()
                .allMatch(pool -> pool.view().datastore().snapshot().endpoints().stream()
                        .allMatch(endpoint -> pool.view().models().catalog().hasListed(endpoint.address()))));
    }
}
