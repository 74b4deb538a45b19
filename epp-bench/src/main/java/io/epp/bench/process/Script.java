package io.epp.bench.process;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.epp.sim.workload.RequestBody;
import io.epp.sim.workload.WorkloadRequest;
import java.util.HexFormat;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntFunction;

/**
 * What the gateway sends for one request.
 *
 * @param chunks how many tokens the answer has, each in a chunk of its own
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared.
public record Script(byte[] body, int chunks) {
    static final String MODEL = "meta-llama/Llama-3.1-8B-Instruct";

    /** Each load numbers its requests from a multiple of this, so that none begins with its prompts cached. */
    static final int NUMBERS_OF_A_LOAD = 10_000_000;

    private static final int TURNS = 10;
    private static final int CONVERSATIONS = 50;
    private static final String MARK = "@@@@@@@@";
    private static final String[] WORDS =
            ("the a of to and in is that for it with as on value request return if else error result "
                            + "index count buffer function test file line server config update stream cache null true self import")
                    .split(" ");

    /** 2 KB in four messages. */
    public static IntFunction<Script> chat(int chunks) {
        return conversations(4, 2_000, chunks);
    }

    /** 400 KB in forty messages. */
    public static IntFunction<Script> agentic(int chunks) {
        return conversations(40, 400_000, chunks);
    }

    static IntFunction<Script> trace(List<WorkloadRequest> requests) {
        return number -> {
            WorkloadRequest request = requests.get(number % NUMBERS_OF_A_LOAD % requests.size());
            return new Script(RequestBody.render(request, MODEL), request.outputTokens());
        };
    }

    /** All share the first message. Fifty conversations take turns, each for ten requests that differ at the end, and they end in turn. */
    public static IntFunction<Script> conversations(int messages, int bytes, int chunks) {
        var random = new SplittableRandom(1);
        var json = new StringBuilder("{\"model\":\"" + MODEL
                + "\",\"stream\":true,\"stream_options\":{\"include_usage\":true},\"messages\":[");
        for (int message = 0; message < messages; message++) {
            json.append(
                            message == 0
                                    ? "{\"role\":\"system"
                                    : message % 2 == 1 ? ",{\"role\":\"user" : ",{\"role\":\"assistant")
                    .append("\",\"content\":\"")
                    .append(message == 1 || message == messages - 1 ? MARK : "");
            while (json.length() < (long) bytes * (message + 1) / messages) {
                json.append(WORDS[random.nextInt(WORDS.length)]).append(separator(random));
            }
            json.append("\"}");
        }
        byte[] template = json.append("]}").toString().getBytes(UTF_8);
        int conversationAt = json.indexOf(MARK);
        int turnAt = json.lastIndexOf(MARK);
        return number -> {
            byte[] body = template.clone();
            int seat = number % CONVERSATIONS;
            stamp(body, conversationAt, (number / CONVERSATIONS + seat) / TURNS * CONVERSATIONS + seat);
            stamp(body, turnAt, number);
            return new Script(body, chunks);
        };
    }

    /** As in source code, about one byte in forty is an escape. */
    private static String separator(SplittableRandom random) {
        return switch (random.nextInt(24)) {
            case 0, 1 -> "\\n    ";
            case 2 -> " \\\"";
            default -> " ";
        };
    }

    private static void stamp(byte[] body, int at, int number) {
        System.arraycopy(HexFormat.of().toHexDigits(number).getBytes(UTF_8), 0, body, at, MARK.length());
    }
}
