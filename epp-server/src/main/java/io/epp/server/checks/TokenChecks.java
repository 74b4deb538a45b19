package io.epp.server.checks;

import io.epp.server.tokens.CountAudit;
import io.epp.server.tokens.Tokenizing;
import java.util.List;
import java.util.stream.Stream;

/** Names the kinds of request that traffic has shown cannot be matched precisely. */
final class TokenChecks {
    private TokenChecks() {}

    static List<Finding> of(Tokenizing tokens) {
        String enable = tokens.usesRenderService()
                ? "run a render service of vLLM 0.32 or later, and set VLLM_API_KEY for the picker if it needs a key"
                : "start vLLM with --enable-scale-out; after a 401, set VLLM_API_KEY for the picker";
        Stream<Finding> routes = tokens.missingRoutes().stream()
                .map(answer -> Finding.of(
                        Check.RENDER_ROUTE,
                        Finding.Status.WARN,
                        answer + ", so requests of that API are matched approximately",
                        enable));
        return Stream.concat(tokens.audit().mismatches().stream().map(TokenChecks::findingOf), routes)
                .toList();
    }

    private static Finding findingOf(CountAudit.Mismatch mismatch) {
        return Finding.of(
                Check.TOKEN_COUNT,
                Finding.Status.FAIL,
                "on " + mismatch.kind() + ", " + mismatch.url() + " gave " + mismatch.tokenized()
                        + " tokens where the engine's usage had " + mismatch.reported()
                        + ", so such requests are matched approximately",
                mismatch.url().endsWith("/tokenize")
                        ? "/tokenize does not render all of a request: start vLLM with --enable-scale-out, so that its render routes are used"
                        : "give every engine and the render service the same model, chat template and vLLM version");
    }
}
