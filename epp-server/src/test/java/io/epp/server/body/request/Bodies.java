package io.epp.server.body.request;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.api.Prompt;
import io.epp.scheduling.api.Request;
import java.util.List;
import java.util.stream.IntStream;

/** Shorthand for tests, whose JSON is written with single quotes. */
public final class Bodies {
    static final BodyParser PARSER = new BodyParser(1000);

    private Bodies() {}

    public static byte[] json(String singleQuoted) {
        return singleQuoted.replace('\'', '"').getBytes(UTF_8);
    }

    public static Request parse(Api api, String singleQuoted) {
        return read(api, singleQuoted).request();
    }

    static ParsedBody read(Api api, String singleQuoted) {
        try {
            return PARSER.read(api, json(singleQuoted));
        } catch (BadBodyException e) {
            throw new AssertionError(singleQuoted, e);
        }
    }

    /** A chat of one user message with that content. */
    static Request chat(String content) {
        return parse(Api.CHAT_COMPLETIONS, "{'messages':[{'role':'user','content':" + content + "}]}");
    }

    /** The hashes of a prompt that must have exactly one sequence. */
    static List<Long> hashes(Request request) {
        assertThat(request.prompt().sequences()).hasSize(1);
        return hashes(request.prompt().sequences().get(0));
    }

    static List<Long> hashes(Prompt.Sequence sequence) {
        return IntStream.range(0, sequence.blocks()).mapToObj(sequence::hash).toList();
    }

    static List<Long> fullBlocks(Request request) {
        // The length is rounded up, so the last token may be short of bytes.
        return hashes(request).subList(0, (request.prompt().tokens() - 1) / Prompt.BLOCK_TOKENS);
    }
}
