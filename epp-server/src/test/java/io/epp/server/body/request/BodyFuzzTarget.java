package io.epp.server.body.request;

import static org.assertj.core.api.Assertions.assertThat;

import io.epp.scheduling.api.Request;

/** What must hold for any request body. Jazzer calls it by this name. */
public final class BodyFuzzTarget {
    private static final BodyParser PARSER = new BodyParser(50);

    private BodyFuzzTarget() {}

    /** It is refused, or else can have its model replaced with nothing else changing. */
    public static void fuzzerTestOneInput(byte[] body) throws BadBodyException {
        for (Api api : Api.values()) {
            ParsedBody parsed;
            try {
                parsed = PARSER.read(api, body);
            } catch (BadBodyException refused) {
                return;
            }
            if (parsed.namesModel()) {
                Request rewritten = PARSER.read(api, parsed.withModel("other").toByteArray())
                        .request();
                assertThat(rewritten.model()).isEqualTo("other");
                assertThat(rewritten.prompt().tokens())
                        .isEqualTo(parsed.request().prompt().tokens());
                assertThat(PARSER.read(api, parsed.withoutModel().toByteArray()).namesModel())
                        .isFalse();
            }
        }
    }
}
