package io.epp.server.process;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.epp.server.body.request.Api;
import io.epp.server.body.request.BadBodyException;
import io.epp.server.body.request.BodyParser;
import io.netty.util.concurrent.DefaultThreadFactory;

/** Has the loops that touch every byte of a body compiled while the server starts, instead of under its first requests. */
public final class JitWarmUp {
    private static final int ROUNDS = 40;

    private JitWarmUp() {}

    public static void start() {
        new DefaultThreadFactory("epp-warm-up", true).newThread(JitWarmUp::run).start();
    }

    private static void run() {
        String message =
                "{\"role\":\"user\",\"content\":\"" + "some words, \\\"quoted\\\", and a café\\n".repeat(60) + "\"}";
        byte[] body = ("{\"model\":\"m\",\"stream\":true,\"messages\":[" + (message + ",").repeat(40) + message + "]}")
                .getBytes(UTF_8);
        var parser = new BodyParser(4);
        try {
            for (int round = 0; round < ROUNDS; round++) {
                var unused = parser.read(Api.CHAT_COMPLETIONS, body);
            }
        } catch (BadBodyException e) {
            throw new IllegalStateException("the warm-up's own body is broken", e);
        }
    }
}
