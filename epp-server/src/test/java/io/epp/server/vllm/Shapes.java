package io.epp.server.vllm;

import java.util.List;
import java.util.stream.Stream;
import tools.jackson.databind.JsonNode;

/** The table of requests whose answers through epp must equal the engine's own. */
final class Shapes {
    private static final String SCHEMA = "{type: 'object', properties: {word: {type: 'string'}}, required: ['word']}";

    /** vLLM refuses more than one choice at temperature 0, so a seed makes these repeatable instead. */
    private static final String SEEDED = "temperature: 1, seed: 7";

    private Shapes() {}

    /** The batches come last, since a wrong split of one can kill the decode engine. */
    static List<Shape> all() {
        return Stream.of(onEveryApi(), chat(), responsesAndMessages(), completions(), batches())
                .flatMap(shapes -> shapes)
                .toList();
    }

    private static Stream<Shape> onEveryApi() {
        return Stream.of(Api.values())
                .flatMap(api -> Stream.of(
                        Shape.of(api, Run.SPLIT, ""),
                        Shape.of(api, Run.EITHER, api.limitField + ": 1").neverStreamed()));
    }

    private static Stream<Shape> chat() {
        String tools = "tools: [{type: 'function', function: {name: 'say', parameters: " + SCHEMA + "}}]";
        return Stream.of(
                Shape.of(Api.CHAT, "no max_tokens", Run.SPLIT, body -> body.remove("max_tokens")),
                Shape.of(Api.CHAT, Run.SPLIT, "max_tokens: null, max_completion_tokens: 3")
                        .neverStreamed(),
                Shape.of(Api.CHAT, Run.SPLIT, "logprobs: true, top_logprobs: 2"),
                Shape.of(Api.CHAT, Run.SPLIT, "model: '" + Setup.ADAPTER + "', logprobs: true"),
                Shape.of(Api.CHAT, Run.SPLIT, "model: '" + Setup.ALIAS + "'").neverStreamed(),
                Shape.of(Api.CHAT, Run.SPLIT, tools).named("tools"),
                Shape.of(Api.CHAT, Run.EITHER, tools + ", tool_choice: {type: 'function', function: {name: 'say'}}")
                        .named("a named tool"),
                Shape.of(
                                Api.CHAT,
                                Run.EITHER,
                                "response_format: {type: 'json_schema', json_schema: {name: 'w', schema: " + SCHEMA
                                        + "}}")
                        .named("a JSON schema"),
                Shape.of(Api.CHAT, Run.EITHER, "return_token_ids: true"),
                Shape.of(Api.CHAT, Run.EITHER, "echo: true, logprobs: true").neverStreamed(),
                Shape.of(Api.CHAT, Run.EITHER, "truncate_prompt_tokens: 36").neverStreamed(),
                Shape.of(Api.CHAT, Run.DECODE_ALONE, "prompt_logprobs: 1").neverStreamed(),
                Shape.of(Api.CHAT, Run.DECODE_ALONE, "n: 2, " + SEEDED),
                Shape.of(Api.CHAT, Run.DECODE_ALONE, "n: 2, use_beam_search: true, max_tokens: 2")
                        .neverStreamed());
    }

    private static Stream<Shape> responsesAndMessages() {
        return Stream.of(
                Shape.of(Api.RESPONSES, "no max_output_tokens", Run.SPLIT, body -> body.remove("max_output_tokens"))
                        .neverStreamed(),
                Shape.of(Api.RESPONSES, Run.SPLIT, "store: false, instructions: 'Be brief.'")
                        .neverStreamed(),
                Shape.of(Api.RESPONSES, Run.SPLIT, "include: ['message.output_text.logprobs'], top_logprobs: 1"),
                Shape.of(Api.MESSAGES, Run.SPLIT, "system: 'Be brief.', stop_sequences: [' a']"),
                Shape.of(Api.MESSAGES, Run.SPLIT, "tools: [{name: 'say', input_schema: " + SCHEMA + "}]")
                        .named("tools")
                        .neverStreamed());
    }

    private static Stream<Shape> completions() {
        return Stream.of(
                Shape.of(Api.COMPLETIONS, "token ids", Run.SPLIT, body -> body.set("prompt", tokenIds(40))),
                Shape.of(
                                Api.COMPLETIONS,
                                "two whole blocks of token ids",
                                Run.SPLIT,
                                body -> body.put("logprobs", 1).set("prompt", tokenIds(2 * Setup.BLOCK_TOKENS)))
                        .neverStreamed(),
                Shape.of(Api.COMPLETIONS, "no max_tokens", Run.SPLIT, body -> body.remove("max_tokens"))
                        .neverStreamed(),
                Shape.of(Api.COMPLETIONS, Run.SPLIT, "logprobs: 2"),
                Shape.of(Api.COMPLETIONS, Run.SPLIT, "stop: [',']"),
                Shape.of(Api.COMPLETIONS, Run.SPLIT, "min_tokens: 3, stop: [',']"),
                Shape.of(Api.COMPLETIONS, Run.SPLIT, "cache_salt: 'tenant'"),
                Shape.of(Api.COMPLETIONS, Run.SPLIT, "n: 1, " + SEEDED).neverStreamed(),
                Shape.of(Api.COMPLETIONS, Run.EITHER, "echo: true"),
                Shape.of(Api.COMPLETIONS, Run.EITHER, "return_token_ids: true"),
                Shape.of(Api.COMPLETIONS, Run.EITHER, "truncate_prompt_tokens: 33"),
                Shape.of(Api.COMPLETIONS, Run.EITHER, "structured_outputs: {choice: [' cat', ' dog']}"),
                Shape.of(Api.COMPLETIONS, Run.EITHER, "n: 2").refused(),
                Shape.of(Api.COMPLETIONS, Run.DECODE_ALONE, "echo: true, logprobs: 1"),
                Shape.of(Api.COMPLETIONS, Run.DECODE_ALONE, "echo: true, logprobs: 0, max_tokens: 0")
                        .neverStreamed(),
                Shape.of(Api.COMPLETIONS, Run.DECODE_ALONE, "prompt_logprobs: 0")
                        .neverStreamed(),
                Shape.of(Api.COMPLETIONS, Run.DECODE_ALONE, "n: 2, " + SEEDED),
                Shape.of(Api.COMPLETIONS, Run.DECODE_ALONE, "n: '2', " + SEEDED).neverStreamed(),
                Shape.of(Api.COMPLETIONS, Run.DECODE_ALONE, "use_beam_search: true, max_tokens: 2")
                        .neverStreamed());
    }

    private static Stream<Shape> batches() {
        return Stream.of(
                Shape.of(
                        Api.COMPLETIONS,
                        "a batch of one",
                        Run.EITHER,
                        body -> body.putArray("prompt").add(Shape.prompt("dog"))),
                Shape.of(
                        Api.COMPLETIONS,
                        "a batch of texts",
                        Run.DECODE_ALONE,
                        body -> body.putArray("prompt").add(Shape.prompt("dog")).add(Shape.prompt("river"))),
                Shape.of(
                                Api.COMPLETIONS,
                                "a batch of token ids, the second longer",
                                Run.DECODE_ALONE,
                                body -> body.putArray("prompt")
                                        .add(tokenIds(40))
                                        .add(tokenIds(70)))
                        .neverStreamed(),
                Shape.of(
                                Api.COMPLETIONS,
                                "a batch of texts, the second longer",
                                Run.DECODE_ALONE,
                                body -> body.putArray("prompt")
                                        .add(Shape.prompt("dog"))
                                        .add(" international".repeat(100)))
                        .neverStreamed());
    }

    private static JsonNode tokenIds(int count) {
        return Words.tokenIds(Words.next(count));
    }
}
